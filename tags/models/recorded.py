"""The base of records that keep a query. `tags.segments.past_queries` keeps them up to date."""

from functools import cached_property

from django.apps import apps
from django.db import models
from django.utils.translation import gettext as _

from core.errors import quoted
from tags.query.names import name_key


class Recorded(models.Model):
    """A past `query`. Unlike a segment's, it does not keep what it names from being deleted."""

    # What each name in the query stood for, by kind and primary key: {"tag 12": "vip"}.
    subjects = models.JSONField(default=dict)

    class Meta:
        abstract = True

    @cached_property
    def lost(self) -> str:
        """Why the query no longer means what it did, or nothing if it still does."""
        for subject, name in self.subjects.items():
            kind, pk = subject.split()
            model = apps.get_model("tags", "Segment" if kind == "segment" else "Target")
            thing = model.objects.filter(pk=pk).first()
            if getattr(thing, "converted", False):
                wording = _("%s has been converted since, and this cannot be asked of it now.")
                return wording % quoted(name)
            if thing is None or thing.key != name_key(name):
                return _("%s has been deleted since, so this cannot be asked again.") % quoted(name)
        return ""
