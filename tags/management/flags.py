"""The import options as a command's flags."""

from argparse import ArgumentParser
from collections.abc import Iterable
from typing import Any

from tags.imports.columns.guessing import kinds
from tags.imports.options import OPTIONS


def add_flags(parser: ArgumentParser, names: Iterable[str]) -> None:
    for name in names:
        option = OPTIONS[name]
        takes: dict[str, Any] = {"default": option.default, "metavar": option.takes}
        if option.default is False:
            takes = {"action": "store_true"}
        elif option.default == {}:
            takes |= {"action": "append", "default": []}
        elif option.choices:
            takes |= {"choices": option.choices.values, "metavar": None}
        flag = "--" + (option.flag or name).replace("_", "-")
        parser.add_argument(flag, help=option.help.format(kinds=", ".join(kinds())), **takes)
