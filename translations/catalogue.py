"""The Chinese catalogue: bringing it in line with the source, checking it and compiling it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from io import BytesIO

from babel.messages import Catalog, Message
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from translations.sources import ROOT, Marked

PO = ROOT / "config/locale/zh_Hans/LC_MESSAGES/django.po"
MO = PO.with_suffix(".mo")

_PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[sdr%]|%|\{[\w-]*\}")
# Tags, entities, `commands` and --flags.
_MARKUP = re.compile(r"</?[a-z][^>]*>|&\w+;|`[^`]*`|--[a-z][a-z-]*")


def read() -> Catalog:
    with PO.open("rb") as file:
        return read_po(file, abort_invalid=True)


def updated(old: Catalog, uses: Iterable[Marked]) -> Catalog:
    """Just the strings in use, with the translations and comments that `old` has for them."""
    new = Catalog(header_comment=old.header_comment, fuzzy=False)
    new.mime_headers = old.mime_headers
    for use in uses:
        key = (use.text, use.plural) if use.plural else use.text
        message = new.add(key, locations=[(use.path, None)], context=use.context)
        message.flags.clear()  # Babel's guess at the format. `faults` checks every string.
        before = old.get(use.text, use.context)
        text = translation(before) if before else ""
        message.string = (text,) if message.pluralizable else text
        message.user_comments = before.user_comments if before else []
    return new


def source(message: Message) -> str:
    """Chinese has one form for any number, which is held to the English plural."""
    return message.id if isinstance(message.id, str) else message.id[-1]


def translation(message: Message) -> str:
    text = message.string or ""
    return "" if message.fuzzy else text if isinstance(text, str) else text[0]


def faults(catalogue: Catalog) -> Iterator[str]:
    for message in catalogue:
        english, chinese = source(message), translation(message)
        if not english:
            continue  # The header.
        if not chinese:
            yield f"Untranslated: {english!r}"
        elif Counter(_PLACEHOLDER.findall(english)) != Counter(_PLACEHOLDER.findall(chinese)):
            yield f"Placeholders differ: {english!r}"
        elif Counter(_MARKUP.findall(english)) != Counter(_MARKUP.findall(chinese)):
            yield f"Markup differs: {english!r}"
        elif chinese.count('"') > english.count('"'):  # It could end an HTML attribute.
            yield f"Straight quotes added: {english!r}"


def as_po(catalogue: Catalog) -> bytes:
    file = BytesIO()
    write_po(file, catalogue, width=0, include_lineno=False)
    return file.getvalue().rstrip() + b"\n"


def as_mo(catalogue: Catalog) -> bytes:
    file = BytesIO()
    write_mo(file, catalogue)
    return file.getvalue()
