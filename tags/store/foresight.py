"""The catalogue as it will be once every expiry has run its course."""

from collections.abc import Mapping
from datetime import date

from django.utils.translation import gettext as _

from core.errors import quoted
from tags.bitmaps import periods
from tags.models import Event
from tags.query import tree
from tags.store.catalogue import BadQuery, SqlCatalogue


class Foreseeing(SqlCatalogue):
    """A query that compiles with it never needs expired occurrences. `planned` are days to keep."""

    def __init__(self, planned: Mapping[int, int] = {}) -> None:
        super().__init__(date.fromordinal(periods.LAST_DAY))
        chosen = Event.objects.exclude(detail_days=None).values_list("pk", "detail_days")
        self.keeping = {**dict(chosen), **planned}

    def require_detail(self, event: tree.Named, first: int) -> None:
        if (keep := self.keeping.get(self.target(event))) and first <= self.today() - keep:
            said = _(
                "The occurrences of %(name)s expire after %(days)s days, and a segment must"
                " never need older ones. Give it a window within the last %(days)s days."
            )
            raise BadQuery(said % {"name": quoted(event.name), "days": keep}, event.position)
