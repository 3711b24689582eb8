"""The words for yes and no, in files and in attributes that become tags."""

_PLAIN = [("yes", "no"), ("y", "n"), ("true", "false"), ("1", "0"), ("1.0", "0.0"), ("是", "否")]
# Alone, one of these may mean something else: `f` is also female, and `ja` Japanese.
PAIRED = [
    *(("t", "f"), ("wahr", "falsch"), ("vrai", "faux"), ("verdadero", "falso"), ("ja", "nein")),
    *(("oui", "non"), ("да", "нет"), ("истина", "ложь"), ("真", "假")),
]


def meanings(pairs: list[tuple[str, str]]) -> dict[str, bool]:
    """Whether each word says yes: the plain words, and those of these pairs. In lower case."""
    return {word: word == yes for yes, no in _PLAIN + pairs for word in (yes, no)}
