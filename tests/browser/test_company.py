"""Signing in through a real OpenID provider, on loopback."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from oidc_provider_mock import run_server_in_thread
from playwright.sync_api import expect

from tests.browser.conftest import new_context
from tests.site import Site


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with ExitStack() as stack:
        server = stack.enter_context(run_server_in_thread(require_nonce=True))
        url = f"http://localhost:{server.server_port}"

        def put(subject, **claims):
            httpx.put(f"{url}/users/{subject}", json=claims, trust_env=False).raise_for_status()

        yield SimpleNamespace(url=url, put=put, stop=stack.close)


def test_company_sign_in(browser, provider, tmp_path):
    wanted = {"ISSUER": provider.url, "CLIENT_ID": "bitsift", "CLIENT_SECRET": "secret"}
    wanted |= {"ROLES": "ops=operator,it=admin"}
    site = Site(
        tmp_path, BITSIFT_TIME_ZONE="UTC", **{f"BITSIFT_OIDC_{k}": v for k, v in wanted.items()}
    )

    def at_the_provider(start="/tags/"):
        page = new_context(browser, site).new_page()
        page.route(
            lambda url: urlsplit(url).hostname not in ("localhost", "127.0.0.1"),
            lambda r: r.abort(),
        )
        page.goto(start)
        page.get_by_role("link", name="Sign in with your company").click()
        return page

    def sign_in(start="/tags/"):
        page = at_the_provider(start)
        page.locator("input[name=sub]").first.fill("s-1")
        page.get_by_role("button", name="Authorize").first.click()
        return page

    def callback_for(page):
        """What the provider would send this browser back with."""
        return httpx.post(page.url, data={"sub": "s-1"}, trust_env=False).headers["Location"]

    def with_query(url, **changed):
        parts = urlsplit(url)
        return parts._replace(query=urlencode(dict(parse_qsl(parts.query)) | changed)).geturl()

    def is_signed_in(page):
        page.goto("/tags/")
        return "/sign-in/" not in page.url

    with site.serving("--workers", "0"):
        provider.put("s-1", preferred_username="admin", groups=["ops", "other"])
        first = sign_in()
        expect(first).to_have_url(f"{site.url}/tags/")
        expect(first.locator(".account")).to_contain_text("admin-2")
        assert first.goto("/manage/accounts/").status == 403
        with site.database() as database:
            [(ends,)] = database.execute("SELECT MAX(expire_date) FROM django_session")
        assert datetime.fromisoformat(f"{ends}Z") < datetime.now(UTC) + timedelta(hours=8)

        page = at_the_provider()  # A wrong state.
        assert page.goto(with_query(callback_for(page), state="wrong")).status == 400
        assert not [
            v
            for v in Axe().run(page).response["violations"]
            if v["impact"] in ("serious", "critical")
        ]
        assert not is_signed_in(page)

        page, other = at_the_provider("/sign-in/?next=//example.com"), at_the_provider()
        state = dict(parse_qsl(urlsplit(other.url).query))["state"]
        assert page.goto(used := callback_for(page)).url == f"{site.url}/"
        assert page.goto(used).status == 400  # The code again, there and in another browser.
        assert other.goto(with_query(used, state=state)).status == 400
        assert not is_signed_in(other)

        provider.put("s-1", preferred_username="renamed", groups=["it"])
        sign_in().wait_for_url("**/tags/")
        assert first.goto("/manage/accounts/").status == 200

        provider.put("s-1", groups=["other"])  # The group is removed.
        expect(sign_in().get_by_role("alert")).to_contain_text("in no group")
        assert not is_signed_in(first)

        provider.stop()
        page = at_the_provider()
        expect(page.get_by_role("alert")).to_contain_text("not answering")
        page.get_by_role("link", name="Back to sign-in").click()
        page.get_by_label("Name").fill("admin")
        page.get_by_label("Password").fill(site.password)
        page.get_by_role("button", name="Sign in").click()
        page.goto("/manage/audit/")
        for said, times in (
            ("Signed in through", 3),
            ("Failed to sign in through", 2),
            ("in no group", 1),
        ):
            expect(page.get_by_text(said)).to_have_count(times)
    for context in browser.contexts:
        context.close()
    assert "Traceback" not in site.log.read_text()
