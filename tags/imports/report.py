"""What an import found and did. It fills as the file is read, so a refusal leaves part of one."""

from dataclasses import dataclass, field

from tags.imports.options import Options
from tags.store.changes import Outcome


@dataclass
class ColumnReport:
    name: str
    kind: str = ""  # A kind's name, or one of the parts below. Empty until it is known.
    why: str = ""
    way: str = ""  # How its numbers or dates are spelled, where that had to be settled.
    offer: str = ""  # An existing tag or attribute of nearly its name.
    advice: str = ""  # What to do if it no longer fits its tag or attribute.
    sample: list[str] = field(default_factory=list)

    ID, EVENT, WHEN = "id", "event", "when"


@dataclass
class Report:
    options: Options = field(default_factory=Options)  # With what was recalled.
    recalled: list[str] = field(default_factory=list)
    columns_key: str = ""
    format: str = ""
    encoding: str = ""
    separator: str = ""
    decimal_marks: list[str] = field(default_factory=list)  # Those that some column settles.
    sheet: str = ""
    sheets: list[str] = field(default_factory=list)
    columns: list[ColumnReport] = field(default_factory=list)
    first_rows: list[list[str]] = field(default_factory=list)  # Each begins with its line.
    notes: list[str] = field(default_factory=list)
    days: str = ""  # Those that a log covers.
    rows: int = 0
    users: int = 0
    rejected: int = 0
    rejections: list[str] = field(default_factory=list)  # The first few.
    lookalikes: int = 0
    unsuppressed: dict[str, int] = field(default_factory=dict)  # Users leaving such tags.
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def applied(self) -> int:
        return self.rows - self.rejected

    @property
    def repeats(self) -> int:
        """Applied rows whose user an earlier row named."""
        return self.applied - self.users - self.outcome.erased

    def note(self, text: str) -> None:
        if text not in self.notes:  # A file may be read twice.
            self.notes.append(text)
