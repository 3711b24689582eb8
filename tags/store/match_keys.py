"""Which spellings mean the same ID. The patterns suit both Python and Arrow."""

import re

_SPACES = " \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
_RANGES = [(0x2000, 0x200F), (0x202A, 0x202E), (0x2060, 0x2064), (0x2066, 0x2069)]
# Spaces, and zero-width, byte-order and direction marks.
BLANKS = f"{_SPACES}\xad\u061c\u180e\ufeff" + "".join(
    chr(code) for first, last in _RANGES for code in range(first, last + 1)
)

# How programs wrap an ID. The group is the ID.
FORMULA = r'^="(.+)"$'
QUOTED = r"""^['`"](.+?)['`"]?$"""
# Not 5.000, which may be five thousand.
DECIMAL = r"^(-?[0-9]+)[.,](?:00?|00000*)$"
WHOLE = r"^-?[0-9]+(?:[.,](?:00?|00000*))?$"

_WRAPPED = re.compile(f"{FORMULA}|{QUOTED}|{DECIMAL}")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+")
_LINE_MAYBE_WRAPPED = re.compile(r"""\n(?:[='`"]|-?[0-9]+[.,]0)""")
_GROUPED = re.compile(r"[0-9]{1,3}([,. '\xa0\u202f][0-9]{3})+")


def trimmed(text: str) -> str:
    return text.strip(BLANKS)


def match_key(text: str) -> str:
    """Equal for spellings that are one ID everywhere: `Ann@Example.com` and `ann@example.com`."""
    text = text.strip(BLANKS)
    if "@" not in text or (lower := text.lower()) == text:
        return text
    return lower if _EMAIL.fullmatch(text) else text


def plain(text: str) -> str:
    """Also equal for those that are one ID in a file: `="1001"`, `'1001`, `1001.0` and `1001`."""
    key = match_key(text)
    if (key[:1] in "='`\"" or key[-1] == "0") and (wrapped := _WRAPPED.match(key)):
        return match_key(wrapped[wrapped.lastindex or 0]) or key
    return key


def keys_of(texts: list[str]) -> list[str]:
    """The `match_key` of each clean ID. One look at them all mostly shows that none differs."""
    joined = "".join(texts)
    if joined.isascii() and " " not in joined and ("@" not in joined or joined.lower() == joined):
        return texts
    return list(map(match_key, texts))


def plains_of(keys: list[str]) -> list[str]:
    """Likewise the `plain` spelling of each match key."""
    lines = "\n" + "\n".join(keys)
    if any(mark in lines for mark in "'`\".,") and _LINE_MAYBE_WRAPPED.search(lines):
        return list(map(plain, keys))
    return keys


def folded(text: str) -> str:
    """Also equal for lookalikes, which may or may not be one ID: `00123` and `123`."""
    text = plain(text)
    if _GROUPED.fullmatch(text):
        text = re.sub("[^0-9]", "", text)
    return text.lower().lstrip("0")


def shape(text: str) -> str:
    """What folding takes from an ID: its leading zeros, then `a` or `A` for each letter's case."""
    rest = text.lstrip("0")
    cases = "".join("A" if each == each.upper() else "a" for each in rest)
    return text.removesuffix(rest) + cases.rstrip("A")


def unfolded(text: str, shape: str) -> str:
    cases = shape.lstrip("0")
    letters = zip(text, cases.ljust(len(text), "A"), strict=False)
    return shape.removesuffix(cases) + "".join(c if a == "a" else c.upper() for c, a in letters)
