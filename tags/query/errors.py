"""Errors, and marks for words. These are translated outside this package, where they are shown."""

Words = str | tuple[str, str, int]  # What `gettext_noop` or `ngettext` has marked.


def gettext_noop(message: str) -> str:
    return message


def ngettext(one: str, many: str, number: int) -> Words:
    """Like `gettext_noop` it translates nothing. The message extractor knows it by this name."""
    return one, many, number


class QueryError(Exception):
    """`position` counts characters from 1, and is 0 where the fault has no one place.

    `values` fill each `%s`, and those that are text are shown in quotes.
    """

    def __init__(self, message: str, position: int = 0, *values: object, **named: object) -> None:
        self.message, self.position, self.details = message, position, values or named
        super().__init__(message % self.details)
