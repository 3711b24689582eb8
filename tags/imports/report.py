"""What an import found and did. It fills as the file is read, so a refusal leaves part of one."""

from dataclasses import dataclass, field

from tags.store.changes import Outcome


@dataclass
class ColumnReport:
    name: str
    kind: str = ""  # A kind's name, or ID. Empty until it is known.
    why: str = ""
    sample: list[str] = field(default_factory=list)

    ID = "id"


@dataclass
class Report:
    format: str = ""
    encoding: str = ""
    sheet: str = ""
    sheets: list[str] = field(default_factory=list)
    columns: list[ColumnReport] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rows: int = 0
    users: int = 0
    rejected: int = 0
    outcome: Outcome = field(default_factory=Outcome)

    def note(self, text: str) -> None:
        if text not in self.notes:  # A file may be read twice.
            self.notes.append(text)
