"""What stands around pasted rows: a shell's rules, counts and prompts, and Markdown's fences."""

import re
from collections.abc import Callable

from django.utils.translation import gettext as _

from core.errors import Refusal

_RULE = r"(?=.*(?:--|==|──|══|━━|\| ?:?-:? ?\|))[-=+|:,;\t ─-╿]+"
_FENCE = r" {0,3}(?:`{3,}|~{3,}) ?[\w+-]*"
_FOOTER = "|".join(
    [
        r"\(\d+ (?:rows?|row\(s\))(?: affected)?\)|\(\d+ 行(?:记录|受影响)?\)",
        r"\(\d+ (?:Zeilen?|lignes?|filas?|linhas?|rig(?:a|he)|строк[аи]?"
        r"|wiersz[ey]?|개 행|筆資料)\)",
        r"(?:\d+ (?i:rows?|(?:row|record)\(s\)) (?:in set|selected|produced|returned|fetched)"
        r"|Empty set|Query OK)(?:[., ].*)?",
        r"\[\d+ rows x \d+ columns\]|only showing top \d+ rows?|COPY \d+|\\\.",
        r"(?:Name: .*, )?(?:Length: \d+, )?dtype: [\w\[\]]+",
        r"(?:Time|Time taken|Elapsed|Completion time|Total query runtime|Run Time): (?:real )?\d.*",
        r"(?:mysql|sqlite|SQL|MariaDB \[.*\]|\w+=)[>#](?: .*)?",
        r"(?:\[[\w.-]+@[\w.-]+ [^\]\n]+\]|[\w.-]+@[\w.-]+:[~/]\S*)[$#](?: .*)?",
        _FENCE,
    ]
)
_RULES = re.compile(f"^{_RULE}$", re.MULTILINE)
_FENCES = re.compile(f"^{_FENCE}[,;\t ]*$", re.MULTILINE)
_FOOTERS = re.compile(f"^(?:{_FOOTER})[,;\t ]*$", re.MULTILINE)
_DUCKDB = (
    r"\|(?: +(?:u?int\d+|varchar|double|float|boolean|date|timestamp[a-z ]*?|uuid|decimal\S+) +\|)+"
    r"|\| +\d+ rows +\d+ columns +\|"
)
_ANY = re.compile(f"^(?:{_RULE}|{_FOOTER}|{_DUCKDB}|Bye)[,;\t ]*$", re.MULTILINE)
_ROW = re.compile(r"^(?=[^\s,;|]*?[0-9@])[!-+\-./0-9@-{]++(?:[,;\t|]\S|[,;\t|]?$)", re.MULTILINE)
_PROSE = re.compile(r"^#|^[^,;\t|]* .* |[:.!：。！]\**$|\.\w+\W*$")
_BOXED = str.maketrans(dict.fromkeys("│┃║┆", "|"))
_TAIL = 400


class Surroundings:
    """Empties those lines as a file is read, so that the others keep their numbers."""

    def __init__(self, head: str, is_user: Callable[[str], bool]) -> None:
        self._is_user = is_user
        rule, fence = _unquoted(_RULES, head), _unquoted(_FENCES, head)
        self._ruled = rule is not None
        self._boxed = rule is not None and not rule[0].isascii()
        self._piped = bool(rule and rule[0].startswith("|")) and not fence
        # How many fences have been passed. Rows may have been copied without the opening one.
        self._fences = None if fence is None else 0 if _opens(fence) else 1

    def blanked(self, lines: str, first: int) -> str:
        if self._fences is not None:
            lines = self._fenced(lines, first)
        elif self._piped:
            lines = re.sub(
                r"(?m)^[^|\n]+$", lambda line: line[0] if _ROW.match(line[0]) else "", lines
            )
        if self._boxed:
            lines = lines.translate(_BOXED)
        # Without rules there is at most a footer, and a large file need not be searched for it.
        pattern, start = (_ANY, 0) if self._ruled else (_FOOTERS, max(len(lines) - _TAIL, 0))
        if not (found := pattern.search(lines, start)):
            return lines
        return lines[: found.start()] + pattern.sub(self._if_data, lines[found.start() :])

    def _if_data(self, line: re.Match[str]) -> str:
        """A quoted cell of several lines may hold anything. Its closing quote is yet to come."""
        in_cell = not self._ruled and line.string.count('"', line.start()) % 2
        return line[0] if in_cell or self._is_user(line[0]) else ""

    def _fenced(self, lines: str, first: int) -> str:
        """Only what is inside the fence. More rows outside it could be meant, or not."""
        kept = []
        for number, part in enumerate(_FENCES.split(lines)):
            self._fences = (self._fences or 0) + bool(number)
            stray = _ROW.search(part) if self._fences == 2 else None
            if stray or self._fences > 2:
                cause = _(
                    "On line %s: More follows the closing fence (```). Keep only the rows to"
                    " import."
                )
                raise Refusal(cause % (first + part.count("\n", 0, stray.start() if stray else 0)))
            first += part.count("\n")
            kept.append(part if self._fences == 1 else "\n" * part.count("\n"))
        return "".join(kept)


def _opens(fence: re.Match[str]) -> bool:
    above, below = fence.string[: fence.start()].strip(), fence.string[fence.end() :].strip()
    introduced = not above or fence[0].strip(" `~,;\t") or _PROSE.search(above.split("\n")[-1])
    introduced = introduced or _FENCES.search(below)
    return bool(below and introduced) and not _ROW.search(above)


def _unquoted(pattern: re.Pattern[str], head: str) -> re.Match[str] | None:
    found = pattern.search(head)
    return found if found and head.count('"', 0, found.start()) % 2 == 0 else None
