"""Each figure of the totals, the grid and a funnel is what its query counts, and plain Python."""

import re
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from html import unescape
from urllib.parse import parse_qs, urlencode

import pytest

from tags.events import scanning
from tags.events.recording import Occurrence
from tags.models import Event, Property
from tags.query import tree
from tags.query.functions.measures import Sum, Times
from tags.segments import audiences
from tags.segments.asked import parse_checked
from tags.views import charts
from tests.helpers import ADMIN, bitsift, tag
from tests.tags.events import writes
from tests.tags.query.test_measures import HUGE, SEASONS, SMALL, Shop

ZONE, START = SEASONS[0]
RANGE = {"from": START + timedelta(1), "to": START + timedelta(7)}
MARCH = {"from": "2024-03-01", "to": "2024-03-31"}
AWKWARD = '<b id="x"> \\ "AND" ]'


@pytest.fixture(params=[SMALL, SMALL + HUGE], ids=["small", "huge"])
def oracle(store, settings, monkeypatch, request):
    """Of a shop with corrections, a tail, bare days and a change of the clocks."""
    settings.BITSIFT_TIME_ZONE = ZONE
    monkeypatch.setattr(scanning, "DAYS_AT_ONCE", 3)
    shop = Shop(ZONE, START, monkeypatch, request.node.name)
    shop.trade(request.param)
    return shop.oracle


def ask(api, route, **asked):
    return api.ok("GET", f"{route}?{urlencode(asked, doseq=True)}")


def counted(figures):
    """As the builder would."""
    return audiences.count_each([parse_checked(ADMIN, each["query"]) for each in figures]).counts


def check_totals(oracle, figures, selected):
    assert [each["users"] for each in figures] == counted(figures)
    for figure in figures:
        query = parse_checked(ADMIN, figure["query"])
        did, users = selected(query), oracle.who(query)
        times = Times("buy", did.window, filter=did.filter)
        spent = Sum("buy", did.window, filter=did.filter, of=tree.Property("amount"))
        assert figure["users"] == len(users)
        assert figure["occurrences"] == sum(oracle.measure(times, user) for user in users)
        assert Fraction(figure["sum"]) == sum(oracle.measure(spent, user) for user in users)


def test_totals(oracle, api):
    for by, split, query in [
        ("day", "kind", "ALL"),
        ("week", "amount", "ALL"),
        ("month", "", "vip"),
        ("week", "KIND", "NOT vip"),
    ]:
        found = ask(
            api, "/events/buy/totals", **RANGE, by=by, sum="amount", split=split, query=query
        )
        series = found["series"]
        figures = [found, *series, *(each for one in series for each in one["periods"])]
        check_totals(oracle, figures, lambda query: query.parts[-1])
        assert sum(each["occurrences"] for each in series) == found["occurrences"] > 0
        assert (len(series) > 2) == bool(split)


def test_the_grid(oracle, api):
    first, last = START - timedelta(30), START + timedelta(12)
    whole = Times("buy", tree.DayRange(str(first), str(last)))
    for query in ("ALL", "vip"):
        found = ask(
            api, "/events/buy/rfm", **{"from": first, "to": last}, sum="amount", query=query
        )
        check_totals(oracle, [found, *found["cells"]], lambda query: whole)
        assert sum(cell["users"] for cell in found["cells"]) == found["users"] > 0
        assert len({cell["spend"]["least"] for cell in found["cells"]}) > 2


def test_funnels(oracle, api):
    for steps, within, query in [
        (["cart", "buy"], "1 hour", "ALL"),
        (["cart[kind = shoes]", "buy", "cart[amount > 0]", "buy", "buy"], "2 days", "ALL"),
        (["signup", "cart", "buy[NOT kind = books]"], "30 hours", "vip"),
    ]:
        found = ask(api, "/funnel", **RANGE, step=steps, within=within, query=query)["steps"]
        figures = [*found, *(step["dropped"] for step in found[1:])]
        plain = [len(oracle.who(parse_checked(ADMIN, each["query"]))) for each in figures]
        assert [each["users"] for each in figures] == counted(figures) == plain
        assert [step["step"] for step in found] == steps and found[0]["users"]


def test_a_timeline_has_everything_once_in_pages_of_any_size(oracle, api):
    for user in ("0", "ann"):
        whole = ask(api, f"/users/{user}/occurrences")
        expected = [
            (each.at, event, each.at.astimezone(oracle.zone) if each.timed else each.day)
            for event in ("buy", "cart")
            for each in oracle._selected(tree.Event(event), user)
        ]
        shown = [(each["event"], each["at"]) for each in whole["occurrences"]]
        assert sorted(shown) == sorted((event, at.isoformat()) for _at, event, at in expected)
        moments = {at.isoformat(): moment for moment, _event, at in expected}
        assert [moments[at] for _event, at in shown] == sorted(e[0] for e in expected)[::-1]
        for limit in (1, 3):
            pages = [ask(api, f"/users/{user}/occurrences", limit=limit)]
            while before := pages[-1]["next"]:
                pages.append(ask(api, f"/users/{user}/occurrences", limit=limit, before=before))
            assert [each for page in pages for each in page["occurrences"]] == whole["occurrences"]


@pytest.fixture
def url(store):
    """User n bought n times, for 10 n each, last on day n."""
    orders = [
        Occurrence(
            str(n),
            datetime(2024, 3, day, 12),
            f"{n}-{day}",
            {"amount": Decimal(10 * n), "kind": f"Kind {n % 9}", "email": f"secret{n}@example.com"},
        )
        for n in range(1, 31)
        for day in range(1, n + 1)
    ]
    writes.load("buy", *orders)
    odd = {"amount": Decimal("-99000.5"), "kind": AWKWARD, "items": Decimal(2)}
    writes.send("buy", *[Occurrence("1", date(2024, 3, 31), None, odd)] * 70)
    writes.send("cart", *(Occurrence(str(n), datetime(2024, 3, 20, 11)) for n in range(1, 41)))
    tag("vip", *range(0, 40, 2))
    return Event.objects.get(key="buy").get_absolute_url()


def links(response):
    """Each query that a figure of users links to, with that figure."""
    figure = r"(\d+)(?: dropped out| <small>[^<]*</small>)?|[^<]*, from (\d+) users?"
    found = re.findall(rf'href="/builder/\?([^"]+)"[^>]*>(?:{figure})</a>', response.text)
    return [{"query": parse_qs(unescape(at))["q"][0], "users": int(a or b)} for at, a, b in found]


def test_each_figure_on_a_page_opens_as_many_users_as_it_shows(url, signed_in):
    viewer = signed_in("viewer")
    funnel = {"step": ["cart", "buy", "", "buy"], "filter": ["", "amount > 250", "x", ""]}
    for path, asked, least in [
        (url, {"view": "totals", "sum": "amount", "split": "kind", "by": "week"}, 35),
        (url, {"view": "totals", "q": "vip"}, 31),
        (url, {"view": "rfm"}, 35),
        (url, {"view": "rfm", "spend": "500-5000", "q": "vip"}, 35),
        (url, {"view": "rfm", "spend": "-0.01", "to": "2024-04-03"}, 35),
        ("/activity/funnel/", funnel | {"q": "vip", "limit": "30", "unit": "hour"}, 5),
    ]:
        response = viewer.get(path, asked)
        figures = links(response)
        assert len(figures) >= least and "<b id" not in response.text, asked
        assert [each["users"] for each in figures] == counted(figures), asked
    assert [each["users"] for each in figures] == [19, 3, 16, 3, 0]


def test_a_split_shows_the_commonest_values_as_they_were_written(url, api):
    series = ask(api, "/events/buy/totals", **MARCH, split="kind")["series"]
    values = [AWKWARD, "Kind 3", "Kind 2", "Kind 1", "Kind 0", "Kind 8", None]
    assert [each["value"] for each in series] == values and series[0]["sum"] is None


def test_a_retired_user_is_in_no_figure(url, api, tmp_path):
    (file := tmp_path / "left.csv").write_text("user_id\n2\n3\n")
    bitsift("import", file, "--retire-absent")
    assert ask(api, "/events/buy/totals", **MARCH, sum="amount")["sum"] == "130"
    assert ask(api, "/events/buy/rfm", **MARCH)["occurrences"] == 5
    assert (
        ask(api, "/funnel", **MARCH, step=["cart", "buy"], within="1 day")["steps"][0]["users"] == 2
    )


def test_a_viewer_reads_no_private_property(url, signed_in, api_as):
    viewer, token, days = signed_in("viewer"), api_as("viewer"), urlencode(MARCH)
    assert 'value="email"' in signed_in("admin").get(url, {"view": "totals"}).text
    assert 'value="email"' not in viewer.get(url, {"view": "totals"}).text
    assert viewer.get(url, {"view": "totals", "split": "Email"}).status_code == 403
    steps = {"step": ["buy", "buy"], "filter": ["", "starts(email, s)"]}
    assert viewer.get("/activity/funnel/", steps).status_code == 403
    token.refused(403, "GET", f"/events/buy/totals?{days}&split=email")
    token.refused(403, "GET", f"/funnel?{days}&step=buy[email=a]&step=buy&within=1+day")
    token.refused(403, "GET", "/users/2/occurrences")
    Property.objects.filter(key="amount").update(personal=True)
    token.refused(403, "GET", f"/events/buy/rfm?{days}&sum=amount")
    assert 'value="amount"' not in viewer.get(url, {"view": "rfm"}).text
    assert "secret30@" in signed_in("operator").get(url, {"view": "totals", "split": "email"}).text


@pytest.mark.parametrize(
    ("route", "words"),
    [
        ("/events/buy/totals?sum=kind", "holds text"),
        ("/events/buy/totals?split=knd", "nearest name is “kind”"),
        ("/funnel?step=buy&within=1+day", "2 to 5 steps"),
        ("/funnel?within=1+day" + "&step=buy" * 6, "2 to 5 steps"),
        ("/funnel?step=cart&step=buy&within=24h", "like 30 minutes"),
        ("/funnel?step=cart&step=by&within=1+day", "nearest name is “buy”"),
        ("/funnel?step=cart&step=&within=1+day", "Step 2: Name an event"),
        ("/funnel?step=cart&step=buy,buy&within=1+day", "Step 2: "),
        ("/funnel?step=cart&step=buy[vip]&within=1+day", "Step 2: A filter compares"),
        ("/funnel?step=cart&step=buy[kind=Knd]&within=1+day", "“Knd”"),
        ("/users/1/occurrences?limit=1001", "1000"),
        ("/users/1/occurrences?before=x", "earlier page"),
    ],
)
def test_refusals(url, api, route, words):
    assert words in api.refused(400, "GET", f"{route}&{urlencode(MARCH)}")


def test_an_empty_page_says_what_to_do(url, admin):
    long_ago, cart = {"from": "2020-01-01", "to": "2020-01-09"}, Event.objects.get(key="cart")
    for path, asked, words in [
        (url, {"view": "totals", "split": "kind", **long_ago}, "Choose a longer one"),
        (url, {"view": "rfm", "q": "NOT ALL"}, "a wider audience"),
        (url, {"view": "rfm", "sum": "gone", "spend": "x"}, "has no property"),
        (cart.get_absolute_url(), {"view": "rfm"}, "a log with more columns"),
        ("/activity/funnel/", {"step": "cart"}, "Choose two to five steps"),
        ("/activity/funnel/", {"step": ["cart", "buy"], **long_ago}, "Nobody took the first step"),
        ("/activity/funnel/", {"step": ["cart", "gone\0"], "unit": "x"}, "no event “gone”"),
        ("/users/", {"id": "0", "before": "x"}, "Nothing is on record"),
    ]:
        assert words in admin.get(path, asked).text, asked


def test_a_users_page_has_their_timeline(url, admin, api):
    [latest] = ask(api, "/users/30/occurrences", limit=1)["occurrences"]
    assert (latest["id"], latest["properties"]["amount"]) == ("30-30", "300")
    page = admin.get("/users/", {"id": "30"})
    writes.send("buy", Occurrence("30", datetime(2024, 3, 12, 13), "late", {}))
    earlier = admin.get("/users/", {"id": "30", "before": page.context["timeline"].next})
    keys = [re.findall(r"<code>(.*?)</code>", each.text) for each in (page, earlier)]
    assert keys[0] + keys[1] == [f"30-{day}" for day in range(30, 0, -1)]
    assert len(admin.get("/users/?id=30&event=cart").context["timeline"].occurrences) == 1
    text = admin.get("/users/?id=1").text
    assert ">items</dt>" in text and ">-99000.5<" in text and "<b id" not in text


def test_refunds_are_drawn_below_zero():
    point = charts.Point("", "", [charts.Value(amount, "", "") for amount in (20, -10, 10, -10)])
    drawn = charts.chart("", [point])
    assert [text for _y, text in drawn.ticks] == ["-20", "-10", "0", "10", "20", "30"]
    assert [float(top[:-1]) for _value, top, _height in drawn.slots[0].marks] == [20, 60, 0, 80]


def test_amounts_are_rounded_for_reading():
    amounts = [0, 1200, Fraction(-12345, 10), 2.999, 0.004567, Fraction(10**30 + 1, 100)]
    huge = f"{10**28:,}.01"
    assert list(map(charts.amount, amounts)) == ["0", "1,200", "-1,234.50", "3.00", "0.00457", huge]
