"""Names that would act if they were not kept as text, and an installation full of them."""

from urllib.parse import quote

# Whatever gets through makes an element, an attribute or a sum that no page has.
MARKUP = """<script>alert(1)</script>"><img src=x onerror=alert(1)>' onerror='{{7*191}}%s%(x)s"""
STARTS = ["=cmd()", "+cmd()", "-cmd()", "@cmd()", "../../"]
KINDS = [
    *("user", "tag", "group", "attribute", "choice", "number", "date", "event", "segment"),
    *("description", "snapshot", "room", "viewer", "gift", "column", "token", "host"),
]
NAMES = {kind: f"{STARTS[n % 5]}{kind}{MARKUP}" for n, kind in enumerate(KINDS)}
NAMES["description"] += "\r\nX-Injected: 1"
# A sheet's name has 31 characters at most, and neither it nor a file's has a slash.
NAMES["sheet"] = """="'><img onerror=x>%s{{7}}"""
NAMES["file"] = """=file'><img src=x onerror=alert(1)>{{7*191}}%s%(x)s.xlsx"""


def in_query(kind):
    return '"' + NAMES[kind].replace('"', '\\"') + '"'


def in_path(kind):
    return quote(NAMES[kind], safe="")


QUERY = (
    f"{in_query('tag')} AND {in_query('attribute')} = {in_query('choice')}"
    f" AND {in_query('number')} < 0 AND {in_query('date')} IS SET AND did({in_query('event')})"
)


def fill(api):
    """With the names that the API takes. `api` sends a request and fails unless it is accepted."""
    user, at = NAMES["user"], "2024-03-01T12:00:00Z"
    values = {NAMES["attribute"]: NAMES["choice"], NAMES["number"]: -5}
    users = [{"id": user, "add_tags": [NAMES["tag"]], "attributes": values}]
    api("POST", "/users", {"users": users, "ids": [f"{start}1" for start in STARTS]})
    api("POST", f"/events/{in_path('event')}", {"events": [{"user": user}]})
    api("PUT", f"/segments/{in_path('segment')}", {"query": in_query("tag")})
    inner = f"segment({in_query('segment')})"
    api("POST", "/snapshots", {"name": NAMES["snapshot"], "query": inner})
    viewer = {"user": user, "name": NAMES["viewer"], "at": at}
    events = [
        {"type": "enter", **viewer},
        # The big screen masks the first one's name, which is nearly their ID.
        {"type": "enter", **viewer, "user": f"{STARTS[0]}1"},
        {"type": "gift", "id": NAMES["gift"], "amount": 5, **viewer},
    ]
    events.append({"type": "enter", "user": "2", "name": "\r\n=cmd()", "at": at})
    assert (
        api("POST", f"/rooms/{in_path('room')}/events", {"events": events, "host": NAMES["host"]})[
            "accepted"
        ]
        == 4
    )


def dates_csv():
    """Only an import makes a date attribute."""
    user, name = (NAMES[kind].replace('"', '""') for kind in ("user", "date"))
    return f'id,"{name}"\n"{user}",2024-03-01\n'
