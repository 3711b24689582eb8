"""Who may reach each URL. A new page or route fails here until its rule is in a table."""

import re
from http.cookies import Morsel

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve

from accounts import tokens
from accounts.models import Account
from config.api import api
from core.web import API_ROOT

# An exporter is an operator who may export. Only a token can be an app.
NOBODY = set()
ADMINS = {"admin"}
EXPORTERS = {"exporter", *ADMINS}
OPERATORS = {"operator", *EXPORTERS}
STAFF = {"viewer", *OPERATORS}
FEEDERS = {"app", *OPERATORS}
ANY_ROLE = {"app", *STAFF}
PUBLIC = {"nobody", *ANY_ROLE}

# Django's admin site shows these models, and lets no one edit them.
READ_ONLY = {
    "": ADMINS,
    "add/": NOBODY,
    "<path:object_id>/": ADMINS,
    "<path:object_id>/history/": ADMINS,
    "<path:object_id>/change/": ADMINS,
    "<path:object_id>/delete/": NOBODY,
}
# A page's rule holds for every method, but for the EXCEPTIONS.
PAGES = {
    "healthz": PUBLIC,
    "sign-in/": PUBLIC,
    **{f"sign-in/company/{page}": PUBLIC for page in ("", "callback/")},
    "metrics": NOBODY,  # It takes a token, and no session.
    "language/": PUBLIC,
    "screen/<str:secret>/": PUBLIC,
    "api/v1/": PUBLIC,  # Always 404.
    "": STAFF,
    "search/": STAFF,
    "segments/<int:pk>/pin/": OPERATORS,
    "sign-out/": STAFF,
    "password/": STAFF,
    "api/v1/docs": STAFF,
    "api/v1/openapi.json": STAFF,
    "time-zone/": ADMINS,
    "demo/": OPERATORS,
    "start-empty/": ADMINS,
    "builder/": STAFF,
    "builder/pick/": STAFF,
    "builder/pick/filter/": STAFF,
    "builder/complete/": STAFF,
    "builder/profile/": STAFF,
    "builder/overlap/": STAFF,
    "builder/why/": OPERATORS,
    "builder/save/": OPERATORS,
    "builder/tag/": OPERATORS,
    "builder/snapshot/": OPERATORS,
    "builder/columns/": OPERATORS,
    "segments/<int:pk>/columns/": OPERATORS,
    "segments/snapshots/<int:pk>/columns/": OPERATORS,
    "budget/": STAFF,
    "suggest/": STAFF,
    "segments/": STAFF,
    "segments/<int:pk>/": STAFF,
    "segments/<int:pk>/profile/": STAFF,
    "segments/<int:pk>/overlap/": STAFF,
    "segments/<int:pk>/why/": OPERATORS,
    "segments/<int:pk>/owner/": OPERATORS,
    "segments/<int:pk>/duplicate/": OPERATORS,
    "segments/<int:pk>/delete/": OPERATORS,
    "segments/snapshots/": STAFF,
    "segments/snapshots/<int:pk>/": STAFF,
    "tags/": STAFF,
    "tags/paste/": OPERATORS,
    "tags/<int:pk>/": STAFF,
    "tags/<int:pk>/suppress/": ADMINS,
    "attributes/": STAFF,
    "attributes/<int:pk>/": STAFF,
    "attributes/<int:pk>/histogram/": STAFF,
    "attributes/<int:pk>/privacy/": ADMINS,
    "catalogue/<int:pk>/describe/": OPERATORS,
    "catalogue/<int:pk>/convert/": OPERATORS,
    "catalogue/<int:pk>/delete/": OPERATORS,
    "users/": OPERATORS,
    "users/erase/": ADMINS,
    "activity/": STAFF,
    "activity/funnel/": STAFF,
    "activity/<int:pk>/": STAFF,
    "activity/<int:pk>/expiry/": ADMINS,
    "activity/properties/<int:pk>/privacy/": ADMINS,
    "activity/properties/<int:pk>/delete/": ADMINS,
    "activity/properties/<int:pk>/accept/": ADMINS,
    "activity/<int:pk>/credit/": OPERATORS,
    "activity/<int:pk>/credit/user/": OPERATORS,
    "import/": OPERATORS,
    "import/<slug:key>/": OPERATORS,
    "import/<slug:key>/discard/": OPERATORS,
    "import/<slug:key>/cancel/": OPERATORS,
    "import/<slug:key>/rejected/": OPERATORS,
    "exports/": EXPORTERS,
    "exports/new/": EXPORTERS,
    "exports/columns/": OPERATORS,
    "exports/blanks/": EXPORTERS,
    "exports/<int:pk>/": EXPORTERS,
    "exports/<int:pk>/download/": EXPORTERS,
    "history/": OPERATORS,
    "history/api/": OPERATORS,
    "history/<int:pk>/undo/": OPERATORS,
    "history/undoing/<int:pk>/": OPERATORS,
    "rooms/": STAFF,
    "rooms/<int:pk>/": STAFF,
    "rooms/<int:pk>/news/": STAFF,
    "rooms/<int:pk>/viewers/<int:standing>/gifts/": OPERATORS,
    "rooms/<int:pk>/viewers/<int:standing>/hide/": OPERATORS,
    "rooms/<int:pk>/hidden/": OPERATORS,
    "rooms/<int:pk>/finalise/": OPERATORS,
    "rooms/<int:pk>/timeout/": OPERATORS,
    "rooms/<int:pk>/tag/": OPERATORS,
    "rooms/<int:pk>/share/": OPERATORS,
    "rooms/<int:pk>/play/": OPERATORS,
    "rooms/<int:pk>/export/": EXPORTERS,
    **{f"rooms/<int:pk>/{page}/": OPERATORS for page in ("host", "delete")},
    **{f"boards/{page}": STAFF for page in ("", "<ranks:ranks>/", "<ranks:ranks>/news/")},
    **{f"boards/<ranks:ranks>/{page}/": OPERATORS for page in ("finalise", "share")},
    "boards/givers/tag/": OPERATORS,
    "boards/<ranks:ranks>/export/": EXPORTERS,
    "boards/hosts/file/": EXPORTERS,
    "manage/": ADMINS,
    "manage/accounts/": ADMINS,
    "manage/accounts/new/": ADMINS,
    "manage/accounts/<int:pk>/role/": ADMINS,
    "manage/accounts/<int:pk>/deactivate/": ADMINS,
    "manage/accounts/<int:pk>/password/": ADMINS,
    "manage/tokens/": ADMINS,
    "manage/tokens/<int:pk>/": ADMINS,
    "manage/tokens/new/": ADMINS,
    "manage/tokens/<int:pk>/revoke/": ADMINS,
    "manage/audit/": ADMINS,
    **{f"manage/connections/{page}": ADMINS for page in ("", "new/")},
    **{f"manage/connections/<int:pk>/{page}/": ADMINS for page in ("edit", "test", "delete")},
    **{f"manage/channels/{page}/": ADMINS for page in ("new", "<int:pk>")},
    **{f"sources/{page}": OPERATORS for page in ("", "<int:pk>/", "<int:pk>/runs/")},
    "sources/new/": ADMINS,
    **{f"sources/<int:pk>/{page}/": ADMINS for page in ("edit", "options", "reset", "delete")},
    **{f"deliveries/{page}": EXPORTERS for page in ("", "new/", "<int:pk>/")},
    **{
        f"deliveries/<int:pk>/{page}/": EXPORTERS
        for page in ("edit", "preview", "result", "why", "delete", "runs")
    },
    "segments/<int:pk>/deliveries/": OPERATORS,
    "schedule/": EXPORTERS,
    "admin/": ADMINS,
    "admin/login/": PUBLIC,
    "admin/logout/": STAFF,
    "admin/password_change/": STAFF,
    "admin/password_change/done/": ADMINS,
    "admin/autocomplete/": ADMINS,
    "admin/jsi18n/": ADMINS,
    "admin/r/<path:content_type_id>/<path:object_id>/": ADMINS,
    "admin/(?P<app_label>tags)/": ADMINS,
    "admin/(?P<url>.*)": ADMINS,
    **{f"admin/tags/segment/{route}": rule for route, rule in READ_ONLY.items()},
    **{f"admin/tags/export/{route}": rule for route, rule in READ_ONLY.items()},
}
EXCEPTIONS = {
    "POST sources/<int:pk>/runs/": ADMINS,
    "POST admin/tags/segment/<path:object_id>/change/": NOBODY,
    "POST admin/tags/export/<path:object_id>/change/": NOBODY,
    "GET admin/autocomplete/": NOBODY,  # No field uses it.
    "HEAD admin/autocomplete/": NOBODY,
}
ROUTES = {
    "POST /count": STAFF,
    "POST /profile": STAFF,
    "POST /check": FEEDERS,
    "POST /explain": OPERATORS,
    "POST /members": EXPORTERS,
    "POST /users": FEEDERS,
    "POST /lookup": OPERATORS,
    "GET /users/{id}": OPERATORS,
    "GET /users/{id}/segments": FEEDERS,
    "POST /erasures": ADMINS,
    "GET /erasures": ADMINS,
    "POST /imports": OPERATORS,
    "GET /imports/{key}": OPERATORS,
    "POST /imports/{key}/cancel": OPERATORS,
    "GET /imports/{key}/rejected": OPERATORS,
    "POST /tags/{tag}/members": FEEDERS,
    "PATCH /tags/{tag}": ADMINS,
    "DELETE /tags/{tag}": OPERATORS,
    "POST /tags/{tag}/convert": OPERATORS,
    "PATCH /attributes/{name}": ADMINS,
    "POST /attributes/{name}/convert": OPERATORS,
    "GET /segments/{name}": STAFF,
    **{f"GET /{name}": STAFF for name in ("tags", "attributes", "events", "segments", "metrics")},
    "PATCH /segments/{name}": OPERATORS,
    "PUT /segments/{name}": OPERATORS,
    "DELETE /segments/{name}": OPERATORS,
    "POST /snapshots": OPERATORS,
    "DELETE /snapshots/{name}": OPERATORS,
    "POST /events/{event}": FEEDERS,
    "GET /events/{event}": STAFF,
    "PATCH /events/{event}": ADMINS,
    "GET /events/{event}/properties/{name}": ADMINS,
    "PATCH /events/{event}/properties/{name}": ADMINS,
    "DELETE /events/{event}/properties/{name}": ADMINS,
    "GET /events/{event}/users/{id}": FEEDERS,
    "GET /events/{event}/active": STAFF,
    "GET /events/{event}/retention": STAFF,
    "GET /events/{event}/totals": STAFF,
    "GET /events/{event}/rfm": STAFF,
    "GET /funnel": STAFF,
    "GET /users/{id}/occurrences": OPERATORS,
    "GET /snapshots/{name}/result": STAFF,
    "GET /changes/{change}/undo": OPERATORS,
    "POST /changes/{change}/undo": OPERATORS,
    "DELETE /channels/{name}": ADMINS,
    "GET /channels/{name}": EXPORTERS,
    "PUT /channels/{name}": ADMINS,
    "GET /connections": EXPORTERS,
    "DELETE /connections/{name}": ADMINS,
    "GET /connections/{name}": EXPORTERS,
    "PUT /connections/{name}": ADMINS,
    "POST /connections/{name}/test": ADMINS,
    "GET /deliveries": EXPORTERS,
    "DELETE /deliveries/{name}": EXPORTERS,
    "GET /deliveries/{name}": EXPORTERS,
    "PUT /deliveries/{name}": EXPORTERS,
    "GET /deliveries/{name}/preview": EXPORTERS,
    "GET /deliveries/{name}/result": EXPORTERS,
    "GET /deliveries/{name}/runs": EXPORTERS,
    "POST /deliveries/{name}/runs": EXPORTERS,
    "GET /deliveries/{name}/runs/{run}": EXPORTERS,
    "POST /deliveries/{name}/runs/{run}/cancel": EXPORTERS,
    "GET /deliveries/{name}/users/{id}": OPERATORS,
    "GET /sources": OPERATORS,
    "DELETE /sources/{name}": ADMINS,
    "GET /sources/{name}": OPERATORS,
    "PUT /sources/{name}": ADMINS,
    "POST /sources/{name}/reset": ADMINS,
    "GET /sources/{name}/runs": OPERATORS,
    "POST /sources/{name}/runs": ADMINS,
    "GET /sources/{name}/runs/{run}": OPERATORS,
    "POST /sources/{name}/runs/{run}/cancel": ADMINS,
    "GET /rooms/{room}": ANY_ROLE,
    "PATCH /rooms/{room}": OPERATORS,
    "GET /rooms/{room}/board": ANY_ROLE,
    "POST /rooms/{room}/events": FEEDERS,
    "POST /rooms/{room}/tag": OPERATORS,
    "GET /rooms/{room}/users/{id}": ANY_ROLE,
    "PATCH /rooms/{room}/users/{id}": OPERATORS,
    "DELETE /rooms/{room}": OPERATORS,
    "GET /boards/givers": ANY_ROLE,
    "GET /boards/hosts": ANY_ROLE,
    "GET /boards/givers/users/{id}": ANY_ROLE,
    "GET /boards/{ranks}/late": ANY_ROLE,
    "PATCH /boards/periods/{period}/{on}": OPERATORS,
    "POST /boards/givers/tag": OPERATORS,
}
TRACKING = ["batch", "import", "import/", "track", "identify", "page", "screen", "group", "alias"]
METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
VISITORS = ["nobody", "viewer"]
VISITORS += [pytest.param(who, marks=pytest.mark.slow) for who in sorted(FEEDERS)]
SESSION = "bitsift_session"  # Signing out empties this cookie.
MISSING = "999999"  # Nothing has this number or name, so whoever is let in changes nothing.


def served(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + str(pattern.pattern).strip("^$")
        if isinstance(pattern, URLResolver):
            yield from served(pattern.url_patterns, route)
        else:
            yield route


def as_django_has_it(route):
    return "api/v1" + re.sub(r"\{(\w+)\}", r"<\1>", route.split()[1])


def path_of(route):
    route = route.replace("<ranks:ranks>", "givers")
    return "/" + re.sub("<.*?>", MISSING, re.sub(r"\(\?P<app_label>(\w+)\)", r"\1", route))


def grant(who):
    return {"role": "operator", "may_export": True} if who == "exporter" else {"role": who}


def bearer(who):
    return {"Authorization": f"Bearer {tokens.issue(who, **grant(who))}"}


def let_in(response):
    sent_to_sign_in = re.match(r"/(sign-in|admin/login)/\?next=", response.get("Location", ""))
    return not sent_to_sign_in and response.status_code not in (401, 403)


def test_every_url_has_a_rule():
    urls = {url.replace("escaped:", "") for url in served(get_resolver().url_patterns)}
    assert urls == {*PAGES, *map(as_django_has_it, ROUTES), *(f"v1/{r}" for r in TRACKING)}


def test_every_method_of_the_api_has_a_rule():
    # From the routers, since the schema leaves out a route that asks to be hidden.
    operations = {
        f"{method} {path.replace('escaped:', '')}"
        for _prefix, router in api._routers
        for path, view in router.path_operations.items()
        for operation in view.operations
        for method in operation.methods
    }
    assert operations == set(ROUTES)


@pytest.mark.parametrize("visitor", VISITORS)
def test_pages(store, visitor):
    account = (
        Account.objects.create(username=visitor, **grant(visitor)) if visitor in STAFF else None
    )
    client, wrong = Client(headers=bearer(visitor) if visitor == "app" else None), []
    for route, rule in PAGES.items():
        path = path_of(route.replace("(?P<url>.*)", "other/"))
        assert resolve(path).route.replace("^", "").replace("$", "") == route
        for method in METHODS:
            if account and not (client.cookies.get(SESSION) or Morsel()).value:
                client.force_login(account)
            allowed = visitor in EXCEPTIONS.get(f"{method} {route}", rule)
            if let_in(response := client.generic(method, path)) != allowed:
                wrong.append(f"{method} {path}: {response.status_code}")
    assert wrong == []


def test_no_token_opens_a_page(store):
    client = Client(headers=bearer("admin"))
    opened = {route for route in PAGES if let_in(client.get(path_of(route)))}
    assert opened == {route for route, rule in PAGES.items() if rule == PUBLIC} | {"metrics"}


def call_every_route(client):
    """Each route's status. Any other method must be refused as one that the path lacks."""
    statuses = {}
    for path in {route.split()[1] for route in ROUTES}:
        url = API_ROOT + re.sub("{.*?}", MISSING, path[1:])
        for method in METHODS:
            status = client.generic(method, url, "{}", "application/json").status_code
            if f"{method} {path}" in ROUTES:
                statuses[f"{method} {path}"] = status
            else:
                assert status == 405, (method, path)
    return statuses


@pytest.mark.parametrize("who", sorted(ANY_ROLE))
def test_routes(store, who):
    statuses = call_every_route(Client(headers=bearer(who)))
    assert set(statuses.values()) <= {200, 400, 403, 404}
    refused = {route for route, status in statuses.items() if status == 403}
    assert refused == {route for route, rule in ROUTES.items() if who not in rule}


def test_routes_take_a_known_token_and_nothing_else(admin):
    for client in (Client(), Client(headers={"Authorization": "Bearer bs_unknown"}), admin):
        assert set(call_every_route(client).values()) == {401}


@pytest.mark.parametrize("who", sorted(PUBLIC))
def test_tracking_routes(admin, who):
    """A session counts for nothing there."""
    headers = {} if who == "nobody" else bearer(who)
    status = 200 if who in FEEDERS else 403 if headers else 401
    for route in TRACKING:
        for method in METHODS:
            answer = admin.generic(method, f"/v1/{route}", "{}", headers=headers)
            assert answer.status_code == (status if method == "POST" else 405)


def test_only_an_operator_can_be_allowed_to_export(signed_in):
    assert signed_in("viewer", may_export=True).get("/exports/").status_code == 403
