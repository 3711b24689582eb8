"""The IDs in text that someone has pasted, from a spreadsheet, a query or a message."""

import re
from typing import NamedTuple

from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from tags.models import Tag
from tags.query.names import name_key
from tags.query.tree import Everyone
from tags.segments import audiences
from tags.store import ids, match_keys
from tags.users.lookalikes import Lookalikes, erased_among, exact_users, the_one

# A quoted ID may hold separators and spaces.
_CELL = re.compile(
    r"""\s*(?:"[^"\t]*"|'[^'\t]*'|“[^”\t]*”|‘[^’\t]*’)(?=[\s,;，；、]|$)|[^\t,;，；、]+"""
)
_IN_QUOTES = re.compile("""(?:"(.*)"|'(.*)'|`(.*)`|“(.*)”|‘(.*)’)""")
_LIST = re.compile(r"\s*(?:\[(.*)\]|\((.*)\)|\{(.*)\})[;\s]*", re.DOTALL)
_ID_LIKE = re.compile(r"(?!\+[0-9]{1,3}$)[^<>()]*[0-9@][^<>()]*")  # Not a country's calling code.


def ids_in(text: str) -> list[str]:
    """The distinct IDs, as they are stored. What is exactly some user's ID is left as it is."""
    lines = lines_in(text)
    cells = {line: cells_in(line) for line in lines}
    every = {cell for row in cells.values() for cell in row}
    exact = exact_users({*lines, *every, *(word for cell in every for word in cell.split())})
    found: list[str] = []
    for number, line in enumerate(lines, 1):
        try:
            for cell in [line] if line in exact else cells[line]:
                found += [ids.clean_id(id) for id in _split(cell, exact) if match_keys.trimmed(id)]
        except Refusal as refusal:
            raise Refusal(_("Line %(line)s: %(why)s") % {"line": number, "why": refusal}) from None
    if not found:
        raise Refusal(_("Paste at least one ID."))
    return list(dict.fromkeys(ids.as_stored(_unwrapped(found, exact))))


def lines_in(text: str) -> list[str]:
    """Without the brackets of a list from a program."""
    if (brackets := _LIST.fullmatch(text)) and not exact_users([text.strip()]):
        text = brackets[brackets.lastindex or 0]
    return [line.strip() for line in re.split(r"\r\n|\r|\n", text)]


def cells_in(line: str) -> list[str]:
    return [cell.strip() for cell in _CELL.findall(line)]


def unquoted(cell: str) -> str:
    inside = _IN_QUOTES.fullmatch(match_keys.trimmed(cell))
    return inside[inside.lastindex or 0] if inside else cell


class Compared(NamedTuple):
    ids: list[str]
    strangers: list[str]  # Those that are no user's, nor erased.
    erased: int
    lookalikes: Lookalikes
    undecided: bool


def compared(pasted: list[str], tag: str, answer: str) -> Compared:
    """Which IDs are new, erased or lookalikes. `answer` says if those are the `same` or `new`."""
    found = Lookalikes(same=answer == "same")
    alike = found.find(pasted)
    if answer == "same":
        meant = (the_one(text, alike[text]) if text in alike else text for text in pasted)
        pasted = list(dict.fromkeys(meant))
    known = audiences.check(Everyone(), pasted)
    new = [text for text, exists in zip(pasted, known, strict=True) if not exists]
    erased = erased_among(new)
    suppressing = suppresses(tag)
    undecided = answer not in ("same", "new") and found.matter(len(new), suppressing=suppressing)
    strangers = [text for text in new if text not in erased]
    return Compared(pasted, strangers, len(erased), found, undecided)


def suppresses(tag: str) -> bool:
    return Tag.objects.filter(key=name_key(tag), suppress=True).exists()


def _split(cell: str, exact: set[str]) -> list[str]:
    if cell in exact:
        return [cell]
    if (inside := unquoted(cell)) != cell:
        return [inside]
    words = cell.split()
    like_ids = [word in exact or bool(_ID_LIKE.fullmatch(word)) for word in words]
    if len(words) < 2 or not any(word in exact or re.search("[0-9@]", word) for word in words):
        return [cell]
    if all(like_ids):
        return words
    cause = _("%s could be one ID or several. Put it in quotes, or each ID on a line of its own.")
    raise Refusal(cause % quoted(cell))


def _unwrapped(found: list[str], exact: set[str]) -> list[str]:
    """By the rules for a file's column of IDs."""
    bare = [match_keys.trimmed(text) for text in found]
    patterns = [match_keys.FORMULA]
    if all(re.match(match_keys.QUOTED, text) for text in bare):
        patterns.append(match_keys.QUOTED)
    if all(re.match(match_keys.WHOLE, text) for text in bare):
        patterns.append(match_keys.DECIMAL)
    for pattern in map(re.compile, patterns):
        bare = [match_keys.trimmed(pattern.sub(r"\1", text)) or text for text in bare]
    return [old if old in exact else new for old, new in zip(found, bare, strict=True)]
