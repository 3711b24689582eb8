def gettext_noop(message: str) -> str:
    """Marks a message for translation, which happens outside this package."""
    return message


class QueryError(Exception):
    """`position` counts characters from 1, and is 0 where the fault has no one place."""

    def __init__(self, message: str, position: int = 0, **details: object) -> None:
        super().__init__(message % details)
        self.message, self.position, self.details = message, position, details
