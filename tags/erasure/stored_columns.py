"""Erased users' IDs and texts in the filters of measures that exports and segments keep."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.db.models import QuerySet

from tags.erasure.stored_filters import Filters
from tags.exports.measure_columns import PREFIX, reworded, reworded_field
from tags.models import Export, SegmentColumn
from tags.store import compaction
from tags.store.lock import writing


def forget(filters: Filters) -> None:
    _mend(SegmentColumn.objects.filter(field__startswith=PREFIX), partial(_of_segment, filters))
    _mend(Export.objects.filter(form__column__icontains=PREFIX), partial(_of_export, filters))


def _mend(rows: QuerySet[Any], mended: Callable[[Any], dict[str, Any]]) -> None:
    for row in list(rows):
        if any(getattr(row, name) != value for name, value in mended(row).items()):
            with writing():
                for current in rows.filter(pk=row.pk):
                    rows.filter(pk=row.pk).update(**mended(current))
                compaction.note()


def _of_segment(filters: Filters, column: SegmentColumn) -> dict[str, Any]:
    return {"field": reworded_field(column.field, filters.equivalent)}


def _of_export(filters: Filters, export: Export) -> dict[str, Any]:
    """Its names are a record of the past, and its form must give other users the same cells."""
    fields = export.form["column"]
    names = [
        reworded(name, filters.unnamed) if field.startswith(PREFIX) else name
        for name, field in zip(export.columns, fields, strict=True)
    ]
    fields = [reworded_field(field, filters.equivalent) for field in fields]
    return {"columns": names, "form": export.form | {"column": fields}}
