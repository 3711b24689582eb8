"""Short ways to put data in and read it back."""

import io
import json

from django.conf import settings
from django.core.management import call_command

from accounts.roles import Actor
from jobs.models import Job
from jobs.running import run_job
from tags import changes
from tags.catalogue import tagging
from tags.engines.redis_connection import connection_to
from tags.models import IdRange
from tags.segments import audiences
from tags.store import ids
from tags.store.catalogue import parse
from tags.store.drafts import Draft
from tags.users import records

ADMIN = Actor("tester", "admin", "page")


def tag(name, *user_ids):
    return tagging.edit_members(ADMIN, name, add=list(map(str, user_ids)))


def direct(numbers):
    """Makes the integers in these chunks their own positions, however few they are."""
    IdRange.objects.bulk_create(IdRange(number, direct=True) for number in numbers if number)


def declare(**kinds):
    """Makes attributes of these kinds, which nobody has yet."""
    draft = Draft()
    for name, kind in kinds.items():
        draft.assignment("attribute", name).holds = kind
    changes.apply(draft, ADMIN, "users_edited")


def give(user_id, **attributes):
    return records.edit(ADMIN, [records.Edit(str(user_id), attributes=attributes)])


def write_texts(user_id, **attributes):
    """As `give`, but a new attribute is text."""
    edit = records.Edit(str(user_id), attributes=attributes)
    return records.edit(ADMIN, [edit], new_holds="text")


def retire_all_but(*user_ids):
    draft = Draft()
    draft.name_users(ids.found(user_ids))
    draft.retires_others = True
    changes.apply(draft, ADMIN, "imported", name="today")


def who(query):
    """The audience's IDs, in the product's order."""
    return ids.ids_at(audiences.members(parse(query)).positions())


def count(query):
    return audiences.count(parse(query))


def bitsift(*arguments):
    """Run a command in this process, and return what it printed as its result."""
    out = io.StringIO()
    call_command(*map(str, arguments), stdout=out, stderr=io.StringIO())
    return out.getvalue()


def run_jobs():
    """Do what the worker would."""
    while job := Job.objects.filter(state=Job.State.WAITING).order_by("pk").first():
        run_job.call(job.pk)


class Api:
    def __init__(self, client, token):
        self.client, self.token = client, token

    def __call__(self, method, route, body=None, **headers):
        path = f"/api/v1{route}"
        return self.client.generic(
            method,
            path,
            "" if body is None else json.dumps(body),
            "application/json",
            headers={"Authorization": f"Bearer {self.token}", **headers},
            REQUEST_URI=path,
        )

    def ok(self, method, route, body=None, **headers):
        response = self(method, route, body, **headers)
        assert response.status_code == 200, response.content
        return response.json()

    def refused(self, status, method, route, body=None, **headers):
        """The error's text."""
        response = self(method, route, body, **headers)
        assert response.status_code == status, response.content
        return response.json()["error"]


def current_link():
    return connection_to(settings.REDIS_URL)
