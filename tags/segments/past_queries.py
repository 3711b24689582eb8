"""Past queries and column choices follow what they name through renames and conversions."""

from collections.abc import Iterator
from contextlib import suppress

from tags.models import Definition, Draw, Export, Kind, Recipe, Segment, SegmentColumn, Target
from tags.query import tree
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.store import names
from tags.store.catalogue import BadQuery, parse
from tags.store.lock import assert_writing

Record = Export | Draw | Definition
_MODELS: list[type[Record]] = [Export, Draw, Definition]


def subject(thing: Target | Segment) -> str:
    return f"{thing.kind if isinstance(thing, Target) else 'segment'} {thing.pk}"


def subjects_of(query: Query) -> dict[str, str]:
    """What its names stand for now. Call in the transaction that reads its users."""
    found: dict[str, str] = {}
    for kind in dict.fromkeys(condition.refers_to for condition in tree.named(query)):
        spelled = {name_key(c.name): c.name for c in tree.named(query) if c.refers_to == kind}
        if kind == "segment":
            segments = Segment.objects.filter(key__in=spelled)
            known = {name_key(segment.name): segment.pk for segment in segments}
        else:
            known = names.find_targets(kind, spelled)
        found |= {f"{kind} {known[key]}": spelled[key] for key in spelled if key in known}
    return found


def naming(target: Target | Segment) -> Iterator[tuple[Record, Query]]:
    """Each export, draw and definition whose query names it, with that query."""
    for model in _MODELS:
        for record in model.objects.filter(subjects__has_key=subject(target)):
            with suppress(BadQuery):  # An erasure may have cut an ID out of it.
                yield record, parse(record.query)


def follow_rename(thing: Target | Segment, new_name: str) -> None:
    assert_writing()
    own = subject(thing)
    kind = own.split()[0]
    for record, query in naming(thing):
        # Where a deleted namesake is in the query too, the old name keeps the two apart.
        if _holders(record.subjects).get((kind, name_key(new_name)), own) == own:
            record.query = to_text(renamed(query, kind, record.subjects[own], new_name))
            record.subjects[own] = new_name
            record.save(update_fields=["query", "subjects"])
    for recipe in Recipe.objects.all():
        kept = recipe.choices
        if kind == Kind.EVENT and name_key(kept.get("event", "")) == thing.key:
            kept["event"] = new_name
        elif kind in (Kind.TAG, Kind.ATTRIBUTE):
            for column, name in kept.get("into", {}).items():
                if name_key(name) == thing.key:
                    kept["into"][column] = new_name
        recipe.save()


def follow_columns(old: Target, new: Target) -> None:
    """After a conversion, the columns of segments, exports and remembered imports."""
    now = {f"{way}{old.pk}": f"{way}{new.pk}" for way in ("", Export.HASHED)}
    for before, after in now.items():
        SegmentColumn.objects.filter(field=before).update(field=after)
    for export in Export.objects.filter(form__column__icontains=f'{old.pk}"'):
        export.form["column"] = [now.get(field, field) for field in export.form["column"]]
        export.save(update_fields=["form"])
    for recipe in Recipe.objects.filter(choices__has_key="columns"):
        kinds, into = recipe.choices["columns"], recipe.choices.get("into", {})
        for column, kind in kinds.items():
            if kind == old.type_name and name_key(into.get(column, column)) == name_key(old.name):
                kinds[column] = new.type_name
        recipe.save()


def reword(record: Record, query: Query, old: Target, new: Target) -> None:
    """Store the query as it reads after a conversion, unless it has a deleted namesake too."""
    holders = {k: held for k, held in _holders(record.subjects).items() if held != subject(old)}
    if holders.keys() & {(each.kind, name_key(each.name)) for each in (old, new)}:
        return
    holders = _holders(subjects_of(query)) | holders
    used = {(c.refers_to, name_key(c.name)): c.name for c in tree.named(query)}
    record.query = to_text(query)
    record.subjects = {held: used[key] for key, held in holders.items() if key in used}
    record.save(update_fields=["query", "subjects"])


def renamed(query: Query, kind: str, old: str, new: str) -> Query:
    def name_for(condition: tree.Named) -> str:
        meant = condition.refers_to == kind and name_key(condition.name) == name_key(old)
        return new if meant else condition.name

    return tree.renamed(query, name_for)


def _holders(subjects: dict[str, str]) -> dict[tuple[str, str], str]:
    """Each subject, by its kind and the key of its name."""
    return {(held.split()[0], name_key(name)): held for held, name in subjects.items()}
