"""A small installation with one of everything, so that inputs get past "there is no such tag"."""

from pathlib import Path
from typing import Any

from django.core.management import call_command
from django.test import Client

from accounts import tokens
from accounts.roles import Actor
from tags.catalogue import targets
from tags.models import Kind
from tests.helpers import Api

AT = "2024-03-01T12:00:00Z"


def requests() -> list[tuple[str, str, dict[str, Any]]]:
    """They may be sent again, to put back what was deleted."""
    users = [
        {"id": user, "add_tags": ["vip", "paid"][:n], "attributes": {"age": 20 * n, "city": "Rome"}}
        for n, user in enumerate(["1", "2", "ann"])
    ]
    logins = [{"user": "1", "at": f"2024-03-0{day}T12:00:00Z"} for day in (1, 2, 3, 5)]
    order = {"user": "1", "at": AT, "id": "o1", "properties": {"amount": 9.5, "item.kind": "shoes"}}
    arrivals = [
        {"type": "enter", "user": "1", "at": AT},
        {"type": "gift", "user": "1", "at": AT, "id": "g1", "amount": 5},
    ]
    return [
        ("POST", "/users", {"users": users}),
        ("POST", "/events/login", {"events": logins}),
        ("POST", "/events/buy", {"events": [order]}),
        ("PATCH", "/events/buy/properties/amount", {"accept": "number"}),
        ("PUT", "/segments/best", {"query": "age > 18"}),
        ("POST", "/rooms/stage/events", {"events": arrivals, "host": "mei"}),
    ]


def fill() -> str:
    """Returns an admin's token."""
    call_command("migrate", verbosity=0)
    api = Api(Client(SERVER_NAME="localhost"), tokens.issue("fuzz", "admin"))
    for request in requests():
        api.ok(*request)
    api.ok("POST", "/snapshots", {"name": "draw", "query": "ALL", "size": 1, "seed": 1})
    for name in ("vip", "paid"):
        targets.describe(Actor.at_shell(), targets.named(Kind.TAG, name), name, "status", "")
    Path("joined.csv").write_text("id,joined\n1,2024-03-01\n")
    call_command("import", "joined.csv")
    return api.token
