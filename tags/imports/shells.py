"""What database shells print around their rows: rules, row counts and prompts."""

import re

from tags.imports.identity import is_user

_RULE = r"(?=.*(?:--|==))[-=+|:,;\t ]+"
_FOOTER = (
    r"\(\d+ (?:rows?|row\(s\))(?: affected)?\)|\(\d+ 行(?:记录|受影响)?\)"
    r"|(?:\d+ rows? (?:in set|selected)|Empty set)(?:[., ].*)?"
)
_CHATTER = r"(?:mysql|sqlite|SQL|MariaDB \[.*\]|\w+=)[>#](?: .*)?|Time: [\d.,]+ ms.*"
_RULES = re.compile(f"^{_RULE}$", re.MULTILINE)
_FOOTERS = re.compile(f"^(?:{_FOOTER})[,;\t ]*$", re.MULTILINE)
_ANY = re.compile(f"^(?:{_RULE}|{_FOOTER}|{_CHATTER})[,;\t ]*$", re.MULTILINE)
_TAIL = 200


def is_ruled(head: str) -> bool:
    """Whether a file's first lines have a rule, other than in a quoted cell."""
    found = _RULES.search(head)
    return found is not None and head.count('"', 0, found.start()) % 2 == 0


def blanked(lines: str, *, ruled: bool) -> str:
    """With those lines empty, so that the others keep their numbers."""
    # Without rules there is at most a footer, and a large file need not be searched for it.
    pattern, start = (_ANY, 0) if ruled else (_FOOTERS, max(len(lines) - _TAIL, 0))
    if not (first := pattern.search(lines, start)):
        return lines
    rest = pattern.sub(lambda line: line[0] if is_user(line[0]) else "", lines[first.start() :])
    return lines[: first.start()] + rest
