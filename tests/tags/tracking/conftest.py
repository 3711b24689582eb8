import json
from base64 import b64encode

import pytest
from django.test import Client

from accounts import tokens
from accounts.models import Token
from tags.tracking import fates


class Sender:
    def __init__(self, role="app"):
        self.key = tokens.issue("shop", role)
        self.token = Token.objects.latest("pk")
        self.basic = {"Authorization": f"Basic {b64encode(f'{self.key}:'.encode()).decode()}"}

    def post(self, route, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body)
        headers = self.basic if headers is None else headers
        return Client().post(f"/v1/{route}", data, "application/json", headers=headers)

    def __call__(self, *messages, **more):
        """How many were accepted, skipped and left out."""
        answer = self.post("batch", {"batch": messages, **more})
        assert answer.status_code == 200, answer.content
        return tuple(answer.json()[name] for name in ("accepted", "skipped", "left_out"))

    def faults(self):
        lines = fates.lines_of(self.token)
        return {(e.fate.value, e.subject): e.total for e in lines if e.fate not in fates.TAKEN}


@pytest.fixture
def send(store):
    return Sender()
