"""Finding the text that code and templates mark for translation."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from django.utils.translation.template import templatize

ROOT = Path(__file__).parent.parent
FOLDERS = ("config", "tags", "leaderboard", "templates")

# What each function's leading arguments are.
_MARKERS = {
    **dict.fromkeys(["_", "gettext", "gettext_lazy", "gettext_noop"], ("text",)),
    **dict.fromkeys(["ngettext", "ngettext_lazy"], ("text", "plural")),
    **dict.fromkeys(["pgettext", "pgettext_lazy"], ("context", "text")),
    **dict.fromkeys(["npgettext", "npgettext_lazy"], ("context", "text", "plural")),
}
_STRING = r"""u?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# `templatize` leaves the calls and blots out the rest, so its output as a whole is not Python.
_CALL = re.compile(rf"\b((?:n?p?gettext|_)\({_STRING}(?:, {_STRING})*)")


class Marked(NamedTuple):
    path: str
    text: str
    plural: str | None = None
    context: str | None = None


def marked() -> Iterator[Marked]:
    """Every use, in a stable order."""
    for folder in FOLDERS:
        for file in sorted((ROOT / folder).rglob("*")):
            path = file.relative_to(ROOT).as_posix()
            if file.suffix == ".py":
                yield from in_python(file.read_text("utf-8"), path)
            elif file.suffix == ".html":
                yield from in_template(file.read_text("utf-8"), path)


def in_template(source: str, path: str) -> Iterator[Marked]:
    for call in _CALL.findall(templatize(source, origin=path)):
        yield from in_python(f"{call})", path)


def in_python(source: str, path: str) -> Iterator[Marked]:
    calls = [node for node in ast.walk(ast.parse(source, path)) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda node: (node.lineno, node.col_offset)):
        roles = _MARKERS.get(getattr(call.func, "id", None) or getattr(call.func, "attr", ""), ())
        given = dict(zip(roles, call.args, strict=False))
        if any(isinstance(node, ast.JoinedStr) for node in given.values()):
            raise ValueError(f"{path}:{call.lineno}: an f-string cannot be translated.")
        texts = {role: node.value for role, node in given.items() if isinstance(node, ast.Constant)}
        if roles and len(texts) == len(roles):
            yield Marked(path, **texts)
