"""A source goes on filling a tag, an attribute or an event that is renamed.

Otherwise it would make a new one under the old name, and an opt-out there would suppress nobody.
"""

from collections.abc import Sequence
from typing import Any

from django.db.models import F
from django.utils.translation import gettext as _

from connections.attempts import Held
from connections.models import Source
from core.errors import Conflict, quoted
from tags.imports.options import match_option, matched_attribute
from tags.models import Change, Kind, Target
from tags.query.names import name_key
from tags.store.effects import Outcome


def follow(target: Target, name: str) -> None:
    """Before it is renamed. No cursor is lost, since the same rows go to the same place."""
    for source in Source.objects.all():
        if (options := _following(source, target, name)) != source.options:
            Source.objects.filter(pk=source.pk).update(options=options, revision=F("revision") + 1)


def _following(source: Source, target: Target, name: str) -> dict[str, Any]:
    options = dict(source.options)
    if target.kind == Kind.ATTRIBUTE:
        if name_key(matched_attribute(options.get("match", ""))) == target.key:
            options["match"] = match_option(name)
    elif name_key(options.get(target.kind) or "") == target.key:
        return options | {target.kind: name}
    if target.kind != Kind.EVENT and source.targets.filter(pk=target.pk).exists():
        into = options.get("into", {})
        # An edit leaves its columns unknown until the next run, which drops a wrong guess.
        columns = source.columns or ([target.name] if source.sql else [])
        taken = {name_key(column) for column in (*into, options.get("id_column", ""))}
        into = {column: column for column in columns if name_key(column) not in taken} | into
        if name_key(name) != target.key and name_key(name) in map(name_key, into.values()):
            cause = _("The source %(source)s fills it, and has another column %(name)s.")
            raise Conflict(
                cause % {"source": quoted(source.name), "name": quoted(name)}, field="name"
            )
        into = {column: name if name_key(to) == target.key else to for column, to in into.items()}
        options["into"] = {column: to for column, to in into.items() if column != to}
    return options


def for_columns(source: Source, columns: Sequence[str]) -> dict[str, Any]:
    """Its options, without where a former column went. A mistyped one stays, and is refused."""
    if "into" not in source.options:
        return dict(source.options)
    present, filled = set(map(name_key, columns)), {each.key for each in source.targets.all()}
    into = {
        column: to
        for column, to in source.options["into"].items()
        if name_key(column) in present or name_key(to) not in filled
    }
    return {**source.options, "into": into}


def hold_old_names(source: Source, outcome: Outcome) -> None:
    """A name that stands in the rows, as in a column of events, cannot follow."""
    filled = source.targets.exclude(key=None).in_bulk()
    written = {(effect.kind, name_key(effect.name)) for effect in outcome.effects}
    if not (new := written - {(target.kind, target.key) for target in filled.values()}):
        return
    for details in Change.objects.filter(action="renamed").values_list("details", flat=True):
        target = filled.get(details.get("target"))
        if target and (target.kind, name_key(details["name"])) in new:
            cause = _(
                "%(old)s has been renamed to %(new)s, but the rows still have the old name. Change"
                " it there, or undo the renaming."
            )
            raise Held(cause % {"old": quoted(details["name"]), "new": quoted(target.name)})
