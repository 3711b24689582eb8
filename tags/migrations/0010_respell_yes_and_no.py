"""A segment with `consent != false`, on a choice of t and f, matched everyone. Make it say `f`."""

from dataclasses import replace
from functools import partial
from typing import Any

from django.db import migrations

from tags.query import functions, tree
from tags.query.names import name_key
from tags.query.parser import parse
from tags.query.printer import to_text
from tags.query.tree import signed

SYNONYMS = [{"yes", "y", "true", "t", "1", "是"}, {"no", "n", "false", "f", "0", "否"}]


def respell(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    choices = apps.get_model("tags", "Choice")._base_manager.using(database)
    living = apps.get_model("tags", "Segment")._base_manager.using(database).exclude(key=None)
    segments = {segment.key: segment for segment in living}

    def spellings(attribute: str, value: str) -> list[str]:
        """The attribute's own words for a yes or no that it has never had."""
        words = next((words for words in SYNONYMS if name_key(value) in words), ())
        found = choices.filter(attribute__key=name_key(attribute), key__in=words)
        known = dict(found.order_by("key").values_list("key", "name"))
        return list(known.values()) if known and name_key(value) not in known else [value]

    def respelled(negated: set[tree.HasValue], condition: tree.Condition) -> tree.Query:
        if not isinstance(condition, tree.HasValue) or condition not in negated:
            return condition
        name = condition.name
        values = tuple(dict.fromkeys(s for v in condition.values for s in spellings(name, v)))
        if condition.inverted and len(values) > 1:
            return tree.Not(tree.HasValue(name, values))
        return replace(condition, values=values)

    for key, negated in _negated(segments).items():
        segment = segments[key]
        old = parse(segment.query)
        if (new := tree.replaced(old, partial(respelled, negated))) != old:
            segment.query, segment.revision = to_text(new), segment.revision + 1
            segment.save(using=database)
            segment.definitions.create(query=segment.query, saved_by=segment.updated_by)


def _negated(segments: dict[str, Any]) -> dict[str, set[tree.HasValue]]:
    """For each segment, its comparisons that it, or a segment that uses it, negates."""
    found: dict[str, set[tree.HasValue]] = {key: set() for key in segments}
    waiting = [(key, False) for key in segments]
    seen = set(waiting)
    while waiting:
        key, outer = waiting.pop()
        for condition, inner in signed(parse(segments[key].query)):
            if isinstance(condition, tree.HasValue) and inner != outer:
                found[key].add(condition)
            elif isinstance(condition, functions.InSegment):
                use = name_key(condition.name), inner != outer
                if use not in seen and use[0] in segments:
                    seen.add(use)
                    waiting.append(use)
    return found


class Migration(migrations.Migration):
    dependencies = [("tags", "0009_earlier_records")]

    operations = [migrations.RunPython(respell, migrations.RunPython.noop)]
