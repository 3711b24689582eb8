"""Choices made for a set of columns, kept for the next file that has them.

Only what the columns mean is kept. What else removes, overwrites or leaves out is asked anew.
"""

import hashlib
import json
from dataclasses import replace
from typing import Any

from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from tags.formats.table import Table
from tags.imports.options import Mode, Options, TagLists, matched_attribute
from tags.imports.reports import Layout
from tags.models import Recipe, Tag
from tags.query.names import name_key

_WHO = ("id_column", "match")  # One makes sense only with the other.
_WAYS = (*_WHO, "date_order", "decimal")
_OF_COLUMNS = ("columns", "into")
_PARTS = ("date_column", "key_column")  # Of a log, whatever its event.
_OF_LOGS = ("event", "event_column", *_PARTS)
_LIST = "list"  # Marks a matched list, and holds the number of the tag that it gave.


def recall(table: Table, layout: Layout) -> Layout:
    """If asked to, fill in the options that are open, and say what was filled in."""
    if not table.headed:
        return layout
    keys = sorted(name_key(name) for name in table.names if name)
    layout = replace(layout, columns_key=hashlib.sha256(json.dumps(keys).encode()).hexdigest())
    options = layout.options
    recipe = Recipe.objects.filter(key=layout.columns_key).first() if options.as_before else None
    if recipe is None:
        return layout
    kept = dict(recipe.choices)
    spelled = {name_key(name): name for name in layout.names}
    for name in kept.keys() & _OF_COLUMNS:
        kept[name] = {
            spelled[key]: v for c, v in kept[name].items() if (key := name_key(c)) in spelled
        }
    if not _finds_users_alike(options, kept):
        kept = {name: value for name, value in kept.items() if name not in _WHO}
    taken = {name: kept[name] for name in _WAYS if name in kept and not getattr(options, name)}
    if not options.is_list:
        if not options.is_log:
            taken |= {name: kept[name] for name in _OF_LOGS if name in kept}
        else:
            taken |= {name: kept[name] for name in _PARTS if name in kept}
        taken = {n: v for n, v in taken.items() if n not in _PARTS or not getattr(options, n)}
        if "tags" in kept and options.tags not in TagLists.values:
            taken["tags"] = kept["tags"]
        for name in _OF_COLUMNS:
            mine = {*map(name_key, [*getattr(options, name), options.id_column, options.key_name])}
            if more := {c: v for c, v in kept.get(name, {}).items() if name_key(c) not in mine}:
                taken[name] = more
    merged = {name: taken[name] | getattr(options, name) for name in _OF_COLUMNS if name in taken}
    return replace(layout, options=replace(options, **taken | merged), recalled=_described(taken))


def keep(layout: Layout) -> None:
    """Call in the transaction of an import that has succeeded."""
    if not are_replaced(layout):
        return
    options = layout.options
    if choices := _choices(layout):
        if options.match_attribute and options.tag is not None:
            given = Tag.objects.filter(key=name_key(options.tag)).first()
            choices[_LIST] = given.pk if given and options.mode != Mode.REMOVE else None
        Recipe.objects.update_or_create(key=layout.columns_key, defaults={"choices": choices})
    else:
        Recipe.objects.filter(key=layout.columns_key).delete()


def last_tag(columns_key: str) -> str:
    """The tag that the last such file gave its matched users, by its name now.

    It is only ever offered: a mailing tool's subscribers have the columns of its opt-outs.
    """
    tag = Tag.objects.filter(pk=_kept(columns_key).get(_LIST) or 0).first()
    return tag.name if tag else ""


def refuse_list_as_table(layout: Layout) -> None:
    """Nobody has seen what `as_before` recalled, and without its tag a list suppresses nobody."""
    options = layout.options
    untagged = options.as_before and options.tag is None and not options.is_log
    if untagged and (tag := last_tag(layout.columns_key)):
        cause = _(
            "The last file with these columns was a list for the tag %s. Name this one's tag with"
            " --tag, or leave out --as-before to read it as a table."
        )
        raise Refusal(cause % quoted(tag))


def was_matched_table(columns_key: str) -> bool:
    kept = _kept(columns_key)
    return "match" in kept and _LIST not in kept


def _kept(columns_key: str) -> dict[str, Any]:
    recipe = Recipe.objects.filter(key=columns_key).first()
    return recipe.choices if recipe else {}


def are_replaced(layout: Layout) -> bool:
    """Whether this import's choices will take the place of those kept for its columns."""
    return bool(layout.columns_key and (layout.options.tag is None or _choices(layout)))


def _finds_users_alike(options: Options, kept: dict[str, Any]) -> bool:
    """Whether what is said about finding this file's users agrees with what was kept."""
    attribute = matched_attribute(kept.get("match", ""))
    if options.match:
        return name_key(options.match_attribute) == name_key(attribute)
    same_column = name_key(options.id_column) in ("", name_key(kept.get("id_column", "")))
    return same_column or not attribute


def _choices(layout: Layout) -> dict[str, Any]:
    options = layout.options
    if not options.match_attribute:  # `--match id` would silence the next file's question.
        options = replace(options, match="")
    names = [*_WAYS, *(() if options.day else (*_OF_COLUMNS, *_OF_LOGS))]
    if options.tags in TagLists.values and layout.index_of("tags") is not None:
        names.append("tags")
    return {name: getattr(options, name) for name in names if getattr(options, name)}


def _described(choices: dict[str, Any]) -> list[str]:
    wording = {
        "id_column": _("IDs in %s"),
        "match": _("users found by %s"),
        "date_order": _("dates in the order %s"),
        "decimal": _("the decimal mark %s"),
        "event": _("a log of %s"),
        "event_column": _("events in %s"),
        "date_column": _("dates in %s"),
    }
    said = [wording[name] % quoted(value) for name, value in choices.items() if name in wording]
    if key := choices.get("key_column"):
        name = Options(key_column=key).key_name
        said.append(_("keys in %s") % quoted(name) if name else _("no key"))
    phrases = {"columns": _("%(column)s as %(to)s"), "into": _("%(column)s into %(to)s")}
    for name, phrase in phrases.items():
        for column, value in choices.get(name, {}).items():
            said.append(phrase % {"column": quoted(column), "to": quoted(value)})
    if choices.get("tags") == TagLists.REPLACE:
        said.append(_("tags that a cell omits are taken away"))
    elif "tags" in choices:
        said.append(_("tags are only added"))
    return said
