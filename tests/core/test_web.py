from django import forms
from django.template import engines
from django.test import RequestFactory

from core.errors import Refusal
from core.web import Form, Text


def even(text):
    if int(text or 0) % 2:
        raise Refusal(f"<{text}> is 100% odd.")
    return int(text or 0)


class Example(Form):
    name = Text()
    size = Text(parse=even, initial=8)
    page = forms.IntegerField(min_value=1, initial=1)


def drawn(field):
    template = """{% field it "Label" "Hint" hx_get="/x/" autofocus="" required=True %}"""
    return engines["django"].from_string(template).render({"it": field})


def test_a_template_words_a_field_and_gives_its_input_attributes():
    shown = drawn(Example()["name"])
    assert '<label for="name">Label</label>' in shown and ">Hint<" in shown
    assert 'hx-get="/x/" required' in shown and "autofocus" not in shown


def test_a_refusal_stands_beside_its_field_which_keeps_what_was_typed():
    form = Example.of(RequestFactory().post("/", {"name": "Ada", "size": "3", "page": "1"}))
    shown = drawn(form["size"])
    assert 'value="3"' in shown and "&lt;3&gt; is 100% odd." in shown
    assert 'aria-describedby="size_helptext size_error"' in shown and 'id="size_error"' in shown
    assert "error" not in drawn(form["name"])


def test_only_a_post_binds_a_form():
    assert not Example.of(RequestFactory().get("/?size=3")).is_bound
    assert Example.of(RequestFactory().post("/")).is_bound


def test_a_faulty_value_in_a_url_gives_way_to_the_usual_one():
    asked = Example.read({"name": " A\0da \0", "size": "3", "page": "x"})
    assert asked == {"name": "Ada", "size": 8, "page": 1}
