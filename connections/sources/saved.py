"""Saving and deleting sources."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from django.utils.translation import gettext as _
from pydantic import ConfigDict, Field, model_validator

from accounts import audit
from accounts.roles import Actor, Right
from connections import tasks
from connections.models import Source
from connections.systems import paths, registry
from connections.tasks import Text, whole
from core.errors import NotFound, Refusal
from core.web import beside
from tags.api.imports import ImportOptions
from tags.imports import uploads
from tags.imports.options import ASK, OPTIONS, Blank, Options, check, from_flags
from tags.store.lock import writing


class SourceOptions(ImportOptions):
    """The flags of `bitsift import`, with `_` for `-`."""

    model_config = ConfigDict(use_enum_values=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _pairs_may_be_objects(cls, given: Any) -> Any:
        if not isinstance(fields := getattr(given, "_obj", given), dict):
            return given
        if "\\u0000" in str(fields).replace("\\x00", "\\u0000"):
            raise ValueError(_("This holds a control character. Remove it."))
        return {
            name: [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
            for name, value in fields.items()
        }


class SourceSettings(tasks.Settings):
    sql: Text | None = Field(None, description="the query, for a database")
    path: Text | None = Field(None, description="the files, such as daily/*.csv")
    options: SourceOptions = Field(default_factory=SourceOptions)
    cursor: Text | None = Field(
        None, description="later runs read from this column's greatest value"
    )
    margin: int | None = whole(
        None, 0, 10**15, "how far before that they begin: seconds, or numbers"
    )
    minutes: int = whole(60, 1, 1440, "the time limit for reading")
    hold_users: int = whole(100, 0, 10**12, "hold a run that retires or clears more users")
    hold_percent: int = whole(20, 0, 100, "but only if they are over this share of all")


def options_of(source: Source) -> Options:
    """In a query's answer, NULL clears the value."""
    return Options(**({"blank": Blank.CLEAR} if source.sql else {}) | source.options)


def chosen_in(options: Options, source: Source) -> SourceOptions:
    """Those that differ from what is usual for it."""
    usual = asdict(options_of(Source(sql=source.sql)))
    options = replace(options, as_before=False, tags="" if options.tags == ASK else options.tags)
    return _as_flags({name: v for name, v in asdict(options).items() if v != usual[name]})


def _as_flags(fields: dict[str, Any]) -> SourceOptions:
    return SourceOptions(**{OPTIONS[name].flag or name: value for name, value in fields.items()})


def settings_of(source: Source) -> SourceSettings:
    same = {name: getattr(source, name) for name in SourceSettings.model_fields}
    same |= {"connection": source.connection.name, "options": _as_flags(source.options)}
    return SourceSettings.of(same)


def put(actor: Actor, name: str, settings: SourceSettings) -> Source:
    actor.require(Right.ADMIN)
    with writing():
        source = tasks.to_save(Source, name)
        before = _reading(source) if source.pk else None
        tasks.fill(source, actor, settings, registry.SOURCES)
        source.sql, source.path, source.cursor = (
            (text or "").strip() for text in (settings.sql, settings.path, settings.cursor)
        )
        flags = settings.options.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        given = asdict(from_flags(flags))
        source.options = {n: given[n] for n, o in OPTIONS.items() if (o.flag or n) in flags}
        for field in ("margin", "minutes", "hold_users", "hold_percent"):
            setattr(source, field, getattr(settings, field))
        _check(source)
        if before and before != _reading(source):
            _forget_position(source)
        source.save()
        audit.record(actor, "source_saved", name=source.name)
    return source


def _reading(source: Source) -> tuple[Any, ...]:
    return source.connection_id, source.sql, source.path, source.cursor, source.options


def _forget_position(source: Source) -> None:
    source.position, source.columns, source.revision = None, [], source.revision + 1
    source.runs.update(rewind=None)


def _check(source: Source) -> None:
    if source.connection.kind == registry.DATABASE:
        if source.path or not source.sql:
            raise Refusal(_("A database needs a query, and no path."), field="sql")
    elif source.sql or source.cursor or not source.path:
        raise Refusal(_("Files need a path, and no query or cursor."), field="path")
    elif any(sign in paths.clean(source.path).rpartition("/")[0] for sign in "*?["):
        raise Refusal(
            _("Only a file's own name may have a wildcard, as in in/*.csv."), field="path"
        )
    check(options := options_of(source))
    with beside("cursor"):
        if len(source.cursor) > 255:
            raise Refusal(_("The cursor is a column's name."))
        if source.cursor and (options.is_whole or options.totals):
            raise Refusal(
                _(
                    "With a cursor a run reads only some rows, and a few of them twice. So it"
                    " cannot have retire_absent, absent, mode = replace or totals."
                )
            )


def reset(actor: Actor, source: Source) -> None:
    """Its next run reads every row or file again, and expects no particular columns."""
    actor.require(Right.ADMIN)
    with writing():
        for current in Source.objects.filter(pk=source.pk):
            _forget_position(current)
            current.files.all().delete()
            current.save()
            audit.record(actor, "source_reset", name=source.name)


def drop_sample(source: Source) -> None:
    with suppress(NotFound):
        if source.sample:
            uploads.discard(source.sample)


def delete(actor: Actor, source: Source) -> None:
    """What it has imported stays."""
    actor.require(Right.ADMIN)
    drop_sample(source)
    with writing():
        if Source.objects.filter(pk=source.pk).delete()[0]:
            audit.record(actor, "source_deleted", name=source.name)
