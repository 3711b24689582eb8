"""Works out, for what is stored already, how each export ended and what each name stood for."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import parse_qs, urlsplit

from django.db import migrations
from django.db.models import F, Min, Q

from tags.query import parser, tree
from tags.query.errors import QueryError
from tags.query.names import name_key
from tags.query.printer import to_text

EXPORTED = -3
Rows = Callable[[str], Any]


@dataclass
class Thing:
    kind: str
    pk: int
    name: str
    born: datetime
    died: datetime | None
    holds: str = ""
    renames: list[tuple[datetime, str]] = field(default_factory=list)  # When, and from what.
    successor: "Thing | None" = None

    def name_at(self, moment: datetime) -> str:
        return next((name for at, name in self.renames if at > moment), self.name)

    def last(self) -> "Thing":
        return self.successor.last() if self.successor else self


class Past:
    """The catalogue at any moment, from the history."""

    def __init__(self, rows: Rows) -> None:
        targets = {
            t.pk: Thing(t.kind, t.pk, t.name, t.created_at, t.deleted_at, t.holds)
            for t in rows("Target")
        }
        segments = {
            s.pk: Thing("segment", s.pk, s.name, s.born or s.updated_at, s.deleted_at)
            for s in rows("Segment").annotate(born=Min("definitions__saved_at"))
        }
        changes = rows("Change").filter(action__in=["renamed", "converted", "segment_saved"])
        for change in changes.order_by("pk"):
            details = change.details
            if change.action == "segment_saved":
                if details["was"] and (segment := segments.get(details["segment"])):
                    segment.renames.append((change.at, details["was"]["name"]))
            elif target := targets.get(details["target"]):
                if change.action == "renamed":
                    target.renames.append((change.at, details["name"]))
                elif "undone" not in details:
                    target.successor = targets.get(details["successor"])
        self._by_name = defaultdict(list)
        for thing in [*targets.values(), *segments.values()]:
            for name in {thing.name, *(name for _at, name in thing.renames)}:
                self._by_name[thing.kind, name_key(name)].append(thing)

    def find(self, kind: str, name: str, at: datetime, *, renamed: bool = False) -> Thing | None:
        """What had this name then. If the text was `renamed` along, what has it now and existed."""
        found = [
            thing
            for thing in self._by_name[kind, name_key(name)]
            if thing.born <= at <= (thing.died or at)
            and name_key(thing.name if renamed else thing.name_at(at)) == name_key(name)
        ]
        return max(found, key=lambda thing: thing.pk, default=None)

    def bind(self, record: Any, at: datetime, *, renamed: bool = False) -> None:
        try:
            query = parser.parse(record.query)
        except QueryError:  # A room's export may have no query.
            return
        record.subjects = {}

        def today(condition: tree.Named) -> str:
            thing = self.find(condition.refers_to, condition.name, at, renamed=renamed)
            pk, name = (thing.pk, thing.name) if thing else (-len(record.subjects), condition.name)
            record.subjects[f"{condition.refers_to} {pk}"] = name
            return name

        def converted(condition: tree.Condition) -> tree.Query:
            """Without the data of the time, only a tag's conversion is sure to mean the same."""
            if isinstance(condition, tree.HasTag):
                tag = self.find("tag", condition.name, at, renamed=renamed)
                if tag and (new := tag.successor) and new.holds in ("choice", "number"):
                    record.subjects[f"attribute {new.pk}"] = new.name
                    return tree.HasValue(new.name, ("yes" if new.holds == "choice" else "1",))
            return tree.renamed(condition, today)

        record.query = to_text(tree.replaced(query, converted))


def settle_exports(rows: Rows) -> None:
    exports = rows("Export")
    running = Q(job__state__in=["waiting", "running"])
    exports.filter(running).update(state="writing")
    for export in exports.filter(job__state__in=["failed", "cancelled"]).select_related("job"):
        exports.filter(pk=export.pk).update(state="failed", error=export.job.error)
    # One that was delivered left its time on its segment.
    unmarked = Q(segment__exported_at=None) | Q(segment__exported_at__lt=F("at"))
    exports.filter(unmarked, job=None, segment__isnull=False).update(state="failed")
    exports.exclude(segment=None).update(marks=True)
    listed = Q(pk__in=rows("Chunk").filter(target=EXPORTED).values("part")) | Q(count=0)
    exports.filter(listed, state="done").update(listed=True)


def column_fields(export: Any, past: Past, rows: Rows) -> list[str]:
    """From the names in its file's header, since a command's export kept nothing else."""
    fields = []
    asked = export.form.get("column", [])
    masks = {name_key(each.removeprefix("mask:")) for each in asked if each.startswith("mask:")}
    for name in export.columns:
        alike = [past.find(kind, name, export.at) for kind in ("attribute", "tag")]
        things = [thing for thing in alike if thing and (not asked or str(thing.pk) in asked)]
        if things and name_key(name) not in masks:
            fields.append(str(things[0].last().pk))
        else:
            grouped = rows("Target").filter(kind="tag", group=name, created_at__lte=export.at)
            tags = grouped.exclude(deleted_at__lt=export.at).order_by("pk")
            fields.append("bits:" + ",".join(str(tag.pk) for tag in tags))
    return fields


def upgrade(apps: Any, schema_editor: Any) -> None:
    def rows(model: str) -> Any:
        return apps.get_model("tags", model)._base_manager.using(schema_editor.connection.alias)

    settle_exports(rows)
    past = Past(rows)
    for definition in rows("Definition"):
        past.bind(definition, definition.saved_at, renamed=True)
        definition.save()
    for draw in rows("Draw").select_related("snapshot"):
        past.bind(draw, draw.snapshot.created_at)
        draw.save()
    for export in rows("Export"):
        past.bind(export, export.at)
        if export.retake_url:
            url = urlsplit(export.retake_url)
            view = "all" if parse_qs(url.query).get("view") == ["all"] else "online"
            export.retake_url = f"{url.path}?view={view}"
        else:
            export.form = {"column": column_fields(export, past, rows)}
        export.save()


class Migration(migrations.Migration):
    dependencies = [("tags", "0008_export_states")]

    operations = [migrations.RunPython(upgrade, migrations.RunPython.noop)]
