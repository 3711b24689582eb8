"""Whether some cells or a message name any of some IDs, whole and however a file spells them."""

import re
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tags.store.spellings import BLANKS, DECIMAL, match_key, plain

# Such a number is an ID only in the ID column. Elsewhere it is an age, an amount or a line.
SHORT_NUMBER = re.compile(r"[-+]?[0-9]{1,9}(\.[0-9]+)?")
_BETWEEN_WORDS = r"""[\s,;:<>()\[\]{}"=?/|“”，；：（）]+"""
_QUOTED = re.compile("“([^“”]*)”")
_SHOWN = 80  # Messages and previews cut a cell short.


class Mentions:
    def __init__(self, user_ids: Sequence[str]) -> None:
        self.ids = user_ids
        self.keys = set(map(match_key, user_ids))
        self._distinctive = {key for key in self.keys if not SHORT_NUMBER.fullmatch(key)}
        self._beginnings = {key[:_SHOWN] for key in self.keys if len(key) > _SHOWN}
        self._outlines = _outlines(pa.array(user_ids, pa.string()))

    def among_ids(self, cells: pa.Array, *, lookalikes: bool = False) -> bool:
        """With `lookalikes`, letter case and leading zeros make no difference."""
        alike = self._alike(cells)
        return any(alike) if lookalikes else _any_in(self.keys, alike)

    def among_values(self, cells: pa.Array) -> bool:
        """As a whole cell or, for an e-mail address, as a word in one."""
        if not self._distinctive:
            return False
        sentences = cells.filter(pc.match_substring(cells, "@"))
        words = pc.utf8_trim(pc.split_pattern_regex(sentences, _BETWEEN_WORDS).flatten(), ".'")
        return _any_in(self._distinctive, [*self._alike(cells), *self._alike(words)])

    def in_texts(self, texts: Iterable[str]) -> bool:
        """As one of these messages or cells, or a word or a quotation in one."""
        pieces = [
            piece.rstrip("…").encode(errors="replace").decode()
            for text in texts
            for piece in (text, *_QUOTED.findall(text), *re.split(_BETWEEN_WORDS, text))
        ]
        cut = not self._beginnings.isdisjoint(map(match_key, pieces))
        return cut or self.among_ids(pa.array(pieces, pa.string()))

    def _alike(self, cells: pa.Array) -> list[str]:
        """The few cells that may match. The rest never become Python objects."""
        return cells.filter(pc.is_in(_outlines(cells), self._outlines)).to_pylist()


def _any_in(keys: set[str], cells: list[str]) -> bool:
    return any(match_key(cell) in keys or plain(cell) in keys for cell in cells)


def _outlines(texts: pa.Array) -> pa.Array:
    """Equal for all spellings of an ID, and for few others."""
    whole = pc.replace_substring_regex(pc.utf8_trim(texts, BLANKS), DECIMAL, r"\1")
    return pc.utf8_ltrim(pc.utf8_lower(pc.utf8_trim(whole, f"{BLANKS}='`\"")), "0")
