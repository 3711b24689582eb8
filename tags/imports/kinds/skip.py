"""A column that is left out."""

from collections.abc import Iterable

from django.utils.translation import gettext_lazy

from tags.imports.faults import Fault
from tags.imports.kinds.base import Column, Owners
from tags.imports.rows import Batch
from tags.store.drafts import Draft


class SkippedColumn(Column):
    kind = "skip"
    label = gettext_lazy("Left out")

    def check(self, batch: Batch) -> Iterable[Fault]:
        return ()

    def take(self, owners: Owners) -> None:
        pass

    def write(self, draft: Draft) -> None:
        pass
