"""An option means the same as a flag, an API field and a control on the page."""

from dataclasses import asdict

import pytest
from django.core.management import load_command_class

from tags.api.imports import Flags
from tags.imports.options import OPTIONS, Options, from_flags
from tags.views.imports import OptionsForm


def test_what_is_left_out_is_as_usual():
    parser = load_command_class("tags", "import").create_parser("bitsift", "import")
    assert from_flags(vars(parser.parse_args(["users.csv"]))) == Options()
    assert from_flags(Flags().model_dump(mode="json", exclude_none=True)) == Options()


@pytest.mark.parametrize("name", OPTIONS)
def test_each_option_arrives_by_every_way(name):
    option = OPTIONS[name]
    text = value = option.choices.values[-1] if option.choices else "cp1252"
    if option.default is False:
        text, value = "true", True
    elif option.default == {}:
        text, value = "a=b", {"a": "b"}
    field, expected = option.flag or name, asdict(Options()) | {name: value}

    parser = load_command_class("tags", "import").create_parser("bitsift", "import")
    flag = ["--" + field.replace("_", "-"), *([] if value is True else [text])]
    assert asdict(from_flags(vars(parser.parse_args(["users.csv", *flag])))) == expected
    sent = Flags(**{field: [text] if option.default == {} else text})
    assert asdict(from_flags(sent.model_dump(mode="json", exclude_none=True))) == expected
    if option.label:
        assert OptionsForm.read({name: text})[name] == value
