"""A dialog's error sits beside the field that caused it."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from tags.models import Event, Tag
from tests.helpers import tag


@pytest.fixture
def faulty(admin, api):
    tag("vip", 1)
    tag("new", 2)
    api.ok("POST", "/events/login", {"events": [{"user": 1}]})
    return lambda url, **data: list(admin.post(url, data).context["form"].errors)


def test_each_refusal_names_its_field(faulty):
    describe = reverse("describe", args=[Tag.objects.get(name="new").pk])
    assert faulty(describe, name="VIP") == faulty(describe, name=" ") == ["name"]
    credit = reverse("credit-audience", args=[Event.objects.get().pk])
    assert faulty(credit, day="2024-03-01", q="vpi") == ["q"]
    assert faulty(reverse("tag-audience") + "?q=vip", tag="nope", mode="remove") == ["tag"]
    assert faulty(reverse("paste"), tag="nope", mode="remove", ids="1") == ["tag"]
    assert faulty(reverse("take-snapshot") + "?q=vip", name="s", size="5") == ["size"]
    file = SimpleUploadedFile("a.csv", b"id,plan\n1,gold\n")
    assert faulty(reverse("erase"), file=file, id_column="nope") == ["id_column"]
