"""Text through the API, and the type that a new attribute gets there."""

import pytest

from tags.models import Attribute
from tests.helpers import count, who


@pytest.fixture
def post(api_as):
    app = api_as("app")

    def send(name, *values, status=200):
        users = [{"id": n, "attributes": {name: value}} for n, value in enumerate(values)]
        response = app("POST", "/users", {"users": users})
        assert response.status_code == status, response.content
        return response.json()

    return send


@pytest.mark.parametrize(
    ("name", "values", "holds", "private"),
    [
        ("email", ["unknown"], "text", True),
        ("login", ["ann@example.com"], "text", True),
        ("phone", [13800138000], "text", True),
        ("note", ["x" * 256], "text", True),
        ("note", ["two\nlines"], "text", True),
        ("sku", [f"S{n}" for n in range(1001)], "text", True),
        ("zip", range(1001), "text", False),
        ("sku", ["s0", *(f"S{n}" for n in range(1000))], "choice", False),
        ("zip", [10001, "02134"], "choice", False),
        ("spend", range(1001), "number", False),
    ],
)
def test_a_new_attribute_is_guessed(post, name, values, holds, private):
    post(name, *values)
    attribute = Attribute.objects.get()
    assert (attribute.holds, attribute.is_private) == (holds, private)
    assert count(f"{name} IS SET") == len(values)


@pytest.mark.parametrize(
    ("sent", "kept"),
    [(text, text) for text in ("ANN@example.com", " 1 High St\n\tRome ", "李" * 1000)]
    + [(13800138000, "13800138000"), (13800138000.0, "13800138000"), (1.5, "1.5")],
    ids=range(6),
)
def test_text_is_kept_as_written(post, api, sent, kept):
    post("email", "ann@example.com")
    post("email", sent)
    assert api.ok("GET", "/users/0")["attributes"] == {"email": kept}


def test_an_empty_string_clears_text_and_creates_nothing(post):
    post("email", "")
    assert not Attribute.objects.exists()
    post("email", *["ann@example.com"] * 4)
    post("email", "", " ", None)
    assert who("email IS SET") == ["3"]
    assert "“plan” of user “0”" in post("plan", "", status=400)["error"]


@pytest.mark.parametrize("bad", ["secret" * 200, "secret\0", "secret\ud800"], ids=range(3))
def test_a_bad_text_is_refused_whole_and_not_quoted(post, bad):
    error = post("email", "ann@example.com", bad, status=400)["error"]
    assert "“email” of user “1”" in error and "secret" not in error and not count("ALL")


def test_one_request_takes_a_choice_past_its_limit(post, api):
    post("sku", "first")
    post("sku", "s1", *(f"S{n}" for n in range(10_001)))
    assert (Attribute.objects.get().holds, Attribute.objects.get().is_private) == ("text", False)
    assert [api.ok("GET", f"/users/{n}")["attributes"]["sku"] for n in (0, 2)] == ["s1", "S1"]
