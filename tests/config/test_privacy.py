"""No page or route tells a viewer or an app a private value.

One that is open to either fails here until `PAGE_WALKS` or `ROUTE_WALKS` says how to visit it.
"""

import json
import re
from urllib.parse import quote

import pytest

from leaderboard import actions, rooms
from leaderboard.models import Room
from tags.campaigns import snapshots
from tags.catalogue import conversions, privacy, targets
from tags.models import Attribute, Event, Property, Segment, Snapshot, Tag
from tags.segments import saved
from tags.store import folding
from tags.store.catalogue import parse
from tags.store.lock import writing
from tags.views.columns import TableColumns
from tests.config.test_rules import PAGES, ROUTES, let_in, path_of
from tests.helpers import ADMIN, bitsift, give, run_jobs
from tests.leaderboard.helpers import enter, send

# Every private value has one of these. The walk itself types only what comes before them.
WORD = "zqxjkvwfy"  # Too long to turn up in a random token. It takes the place of each `§` below.
MARKER = re.compile(f"{WORD}|5550177", re.IGNORECASE)
ALLOWED = ["vip", "segment(text) OR segment(choice) OR NOT segment(nested)", "NOT segment(typo)"]
ALLOWED += ["segment(occurred)"]
REFUSED = [
    'email = "secret"',
    'vip AND NOT starts("E-Mail 2", s)',
    'login != "secret"',
    "atleast(1, vip, email IS SET)",
    "pager > 5",
    'did(visit[Mail != "secret"])',
    'top(1, times(visit[NOT contains("to.login", s)]))',
    "followed_by(visit, visit, visit[mail IS SET], 1 day)",
    "distinct(visit.mail) > 1 OR max(visit.phone) > 5",
]
DAYS = "from=2024-03-01&to=2024-03-09"
OUTLINE = quote(json.dumps(["all", False, 2]))

# What follows the path. `{q}` is a query, and `{name}` an attribute. With POST it is a form.
PAGE_WALKS = {
    **{
        route: [""]
        for route in (
            *("", "healthz", "sign-in/", "admin/login/", "password/", "admin/password_change/"),
            *("api/v1/docs", "api/v1/openapi.json", "screen/<str:secret>/", "segments/<int:pk>/"),
            *("tags/<int:pk>/", "attributes/<int:pk>/histogram/"),
        )
    },
    **{
        route: ["", "search=secret"]
        for route in (
            *("segments/", "segments/snapshots/", "tags/", "attributes/", "attributes/<int:pk>/"),
            *("activity/", "rooms/"),
        )
    },
    **{
        route: []
        for route in (
            "api/v1/",
            "language/",
            "sign-out/",
            "admin/logout/",
            "sign-in/company/",
            "sign-in/company/callback/",
        )
    },  # No content.
    "search/": ["find=secret", "find=e", "find=1"],
    "budget/": ["users=1&take_up=5&unit_cost=1"],
    "suggest/": ["attribute={name}&value=", "attribute=", "tag="],
    "builder/": [
        *("q={q}", "segment={segment}", "q={q}&segment={segment}", "POST q={q}"),
        "q=vip&column={columns}",
        f"POST outline={OUTLINE}&edit=add::{{q}}",
        f"POST outline={OUTLINE}&edit=typed::&retyped=1&q={{q}}",
    ],
    "builder/pick/": ["more=1", "search=secret", "attribute={name}", "attribute={name}&search=s"],
    "builder/pick/filter/": ["event=visit", "event=visit&property=mail&search=s"],
    "builder/complete/": ["before=did(visit[mail=", "before=did(visit["],
    "builder/profile/": ["q={q}", "q=vip&search=secret", "q=vip&by=attribute:{name}"],
    "builder/overlap/": ["q={q}", "with={q}", "add={q}"],
    "segments/<int:pk>/profile/": ["", "search=secret"],
    "segments/<int:pk>/overlap/": ["", "with=segment(text)"],
    "segments/snapshots/<int:pk>/": ["", "outcome={q}", "column={columns}"],
    "activity/<int:pk>/": [
        *("", "q={q}", "segment=text&view=retention", "view=totals", "view=rfm"),
        *("view=totals&split={property}", "view=totals&sum={property}", "view=rfm&sum={property}"),
    ],
    "activity/funnel/": [
        "step=visit&step=visit&q={q}",
        "step={name}&step=visit",
        "step=visit&step=visit&filter={property}!%3Dsecret",
    ],
    **{f"boards/{page}": ["", "q={q}"] for page in ("", "<ranks:ranks>/", "<ranks:ranks>/news/")},
    "rooms/<int:pk>/": ["", "q={q}"],
    "rooms/<int:pk>/news/": ["", "q={q}"],
}
# A path, and any body.
ROUTE_WALKS = {
    "POST /count": [("/count", {"query": "{q}"}), ("/count", {"query": "{q}", "clauses": True})],
    "POST /profile": [
        ("/profile", {"query": "{q}"}),
        ("/profile", {"query": "vip", "search": "secret"}),
        ("/profile", {"query": "vip", "attribute": "{name}"}),
    ],
    "POST /check": [("/check", {"query": "{q}", "ids": ids}) for ids in ([], [1], [1, 2])],
    "POST /users": [
        ("/users", {"users": [{"id": 30, "attributes": {"{name}": value}}]})
        for value in ("secret", "\x01", None)
    ],
    "GET /users/{id}/segments": [("/users/1/segments", None)],
    "POST /tags/{tag}/members": [("/tags/vip/members", {"add": [1]})],
    "GET /segments/{name}": [("/segments/{segment_name}", None)],
    "POST /events/{event}": [
        ("/events/visit", {"events": [{"user": 1, "id": "k", "properties": held}]})
        for held in ({"phone": "secret"}, {"mail": "\x01"})
    ]
    + [("/events/visit", {"events": [{"user": 1}]})],
    "GET /events/{event}": [("/events/visit", None)],
    "GET /events/{event}/users/{id}": [("/events/visit/users/1", None)],
    "GET /events/{event}/active": [(f"/events/visit/active?{DAYS}&query={{q}}", None)],
    "GET /events/{event}/retention": [(f"/events/visit/retention?{DAYS}&query={{q}}", None)],
    "GET /events/{event}/totals": [
        (f"/events/visit/totals?{DAYS}&{asked}", None)
        for asked in ("query={q}", "split={property}", "sum={property}")
    ],
    "GET /events/{event}/rfm": [
        (f"/events/visit/rfm?{DAYS}&{asked}", None) for asked in ("query={q}", "sum={property}")
    ],
    "GET /funnel": [(f"/funnel?step=visit&step=visit&within=1+day&{DAYS}&query={{q}}", None)],
    "GET /snapshots/{name}/result": [
        (f"/snapshots/text/result?outcome={outcome}", None)
        for outcome in ("{q}", "sum(visit.phone)", "times(visit[mail!%3Dsecret])")
    ],
    "GET /boards/givers": [("/boards/givers", None), ("/boards/givers?query={q}", None)],
    **{
        f"GET /{n}": [(f"/{n}", None)]
        for n in ("tags", "attributes", "events", "segments", "metrics")
    },
    "GET /boards/hosts": [("/boards/hosts", None)],
    "GET /boards/givers/users/{id}": [("/boards/givers/users/1", None)],
    "GET /boards/{ranks}/late": [("/boards/givers/late", None)],
    "GET /rooms/{room}": [("/rooms/r", None)],
    "GET /rooms/{room}/board": [("/rooms/r/board", None), ("/rooms/r/board?query={q}", None)],
    "POST /rooms/{room}/events": [("/rooms/r/events", {"events": [enter("2")]})],
    "GET /rooms/{room}/users/{id}": [("/rooms/r/users/1", None)],
}
MODELS = {
    "segments/snapshots/": Snapshot,
    "segments/": Segment,
    "tags/": Tag,
    "attributes/": Attribute,
    "catalogue/": Attribute,
    "activity/": Event,
    "rooms/": Room,
}


def attribute(name):
    return targets.named("attribute", name)


@pytest.fixture
def secrets(api, tmp_path):
    """Markers in values, segments, snapshots, exports, the history and an import's report."""
    rows = [
        f"{n},{n <= 20},secret{n}§@example.com,secret§@example.org,"
        f"secret§{n % 2}@example.com,secret§{n % 2},secret§,Secret §,"
        f"{5550177 + n % 2 * 10**8},Rome,{n}"
        for n in range(1, 41)
    ]
    header = "id,vip,email,E-Mail 2,login,was_choice,gone,old_name,pager,city,age"
    table = "\n".join([header, *rows, ",secret§" * 10])
    (file := tmp_path / "a.csv").write_text(table.replace("§", WORD))
    kinds = ["login=choice", "was_choice=choice", "gone=text", "old_name=text", "pager=number"]
    bitsift("import", file, "--skip-bad-rows", *(f"--column={kind}" for kind in kinds))
    privacy.mark(ADMIN, attribute("pager"), True)
    held = {"mail": f"secret{WORD}", "to": {"login": f"{WORD}@example.com"}, "phone": 5550177}
    for user, at in ((1, "2024-03-02T10:00:00Z"), (2, None)):  # In a block, and in a tail.
        folding.fold()
        api.ok("POST", "/events/visit", {"events": [{"user": user, "at": at, "properties": held}]})
    queries = {
        "occurred": "did(visit[mail = secret§]) OR max(visit.phone) = 5550177",
        "text": 'vip AND (email IN ("secret1§@example.com", §) OR contains(email, §))',
        "choice": 'login = "secret§1@example.com" OR pager = 5550177',
        "nested": 'segment(text) AND NOT atleast(1, city = Rome, ends(email, "§"))',
        "typo": 'login = "secret§9@example.com"',
        "converted": "was_choice = secret§1 OR was_choice = secret§0",
        "renamed": 'old_name = "Secret §"',
        "deleted": "gone = secret§",
    }
    queries = {name: text.replace("§", WORD) for name, text in queries.items()}
    for name, text in queries.items():
        saved.pin(saved.put(ADMIN, name, text), True)
    with writing():
        saved.choose_columns(saved.named("typo"), [str(attribute("email").pk)])
    for name in ("text", "converted", "renamed", "deleted"):
        snapshots.take(ADMIN, name, parse(f"vip OR {queries[name]}"), 5, 5, 1)
        bitsift("export", queries[name], "--column=email", "--output", tmp_path / f"{name}.csv")
    saved.put(ADMIN, "deleted", "vip")
    targets.delete(ADMIN, attribute("gone"))
    give(1, gone="harmless")  # A public namesake.
    targets.describe(ADMIN, attribute("old_name"), "remark", "", "")
    conversions.convert(ADMIN, attribute("was_choice"), conversions.Wish("text"))
    privacy.mark(ADMIN, attribute("was_choice"), True)
    saved.put(ADMIN, "converted", f"was_choice = secret{WORD}1")
    send(enter("1"))
    actions.set_screen(ADMIN, rooms.named("r"), True)
    run_jobs()


def fillings(template, queries):
    """A value for each of its blanks, in as many ways as there are."""
    if "{q}" in template:
        return [{"{q}": q, "{segment}": str(saved.named("text").pk)} for q in queries]
    if "{columns}" in template:
        return [{"{columns}": TableColumns(list(Attribute.objects.all())).keys}]
    if "{property}" in template:
        return [{"{property}": each.name} for each in Property.objects.all()]
    if "{name}" in template:
        return [{"{name}": each.name} for each in Attribute.objects.all()]
    if "{segment" in template:
        return [{"{segment}": str(s.pk), "{segment_name}": s.name} for s in Segment.objects.all()]
    return [{}]


def filled(template, blanks, escape):
    return re.sub(r"\{\w+\}", lambda blank: escape(blanks[blank[0]]), template)


def paths_of(route):
    if "secret" in route:
        return [f"/screen/{rooms.named('r').screen_key}/"]
    model = next((model for start, model in MODELS.items() if route.startswith(start)), None)
    if not model or "<int:pk>" not in route:
        return [path_of(route)]
    pks = model.objects.values_list("pk", flat=True)
    return [path_of(route.replace("<int:pk>", str(pk))) for pk in pks]


def visit_pages(client, queries):
    """Each route, what it was asked and its response."""
    for route, templates in PAGE_WALKS.items():
        for path in paths_of(route):
            for template in templates:
                for blanks in fillings(template, queries):
                    method, _, asked = filled(template, blanks, quote).rpartition(" ")
                    if method:
                        kind = "application/x-www-form-urlencoded"
                        response = client.post(path, asked, kind, headers={"HX-Request": "true"})
                    else:
                        response = client.get(f"{path}?{asked}")
                    yield route, blanks, response


def call_routes(api, role, queries):
    for route, calls in ROUTE_WALKS.items():
        for path, body in calls if role in ROUTES[route] else ():
            for blanks in fillings(path + json.dumps(body), queries):
                sent = filled(json.dumps(body), blanks, lambda text: json.dumps(text)[1:-1])
                response = api(route.split()[0], filled(path, blanks, quote), json.loads(sent))
                yield route, blanks, response


def telling(visits):
    """The routes that showed a marker, each with what stood around one."""
    found = {}
    for route, _blanks, response in visits:
        text = f"{response.headers} {response.content.decode()}"
        if marker := MARKER.search(text):
            found[route] = text[max(marker.start() - 150, 0) : marker.end()]
    return found


def test_all_that_is_open_to_viewers_or_apps_is_walked():
    for rules, walks in ((PAGES, PAGE_WALKS), (ROUTES, ROUTE_WALKS)):
        assert {route for route, rule in rules.items() if rule & {"viewer", "app"}} == set(walks)


def test_nothing_private_reaches_a_viewer_or_an_app(secrets, signed_in, api_as):
    viewer, queries = signed_in("viewer"), ALLOWED + REFUSED
    visits = list(visit_pages(viewer, queries))
    for role in ("viewer", "app"):
        visits += call_routes(api_as(role), role, queries)
    for route in PAGES.keys() - PAGE_WALKS.keys():
        path = paths_of(route.replace("(?P<url>.*)", "other/"))[0]
        response = viewer.get(path)
        assert not let_in(response), route
        visits.append((route, {}, response))
    assert telling(visits) == {}

    answered = {route for route, _blanks, response in visits if response.status_code == 200}
    assert answered == {route for route, ways in (PAGE_WALKS | ROUTE_WALKS).items() if ways}
    for route, blanks, response in visits:
        if blanks.get("{q}") in REFUSED and "HX-Request" in response.wsgi_request.headers:
            assert "is private" in response.text
            assert "count" not in response.context
        elif blanks.get("{q}") in REFUSED:
            assert response.status_code == 403, (route, blanks)
        elif blanks.get("{q}") and not re.search("rooms|boards", route):  # Viewers filter none.
            assert response.status_code != 403, (route, blanks)


def test_the_same_walk_shows_an_operator_the_markers(secrets, signed_in, api_as):
    """So the markers are where the walk goes."""
    found = telling(visit_pages(signed_in("operator"), ["vip"]))
    found |= telling(call_routes(api_as("operator"), "operator", ["vip"]))
    assert found.keys() >= {
        *("segments/", "segments/<int:pk>/", "segments/snapshots/"),
        *("segments/snapshots/<int:pk>/", "attributes/", "attributes/<int:pk>/"),
        *("attributes/<int:pk>/histogram/", "suggest/", "builder/pick/", "builder/profile/"),
        *("builder/", "builder/pick/filter/", "builder/complete/"),
        *("POST /profile", "GET /segments/{name}", "activity/<int:pk>/"),
        "GET /events/{event}/totals",
    }
