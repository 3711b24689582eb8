"""What taking an export again means."""

from django.utils.translation import gettext as _

from config.errors import Conflict, NotFound
from tags.exports import outcomes
from tags.exports.sending import Sending, Since
from tags.models import Export, Segment
from tags.query import tree
from tags.query.tree import Query
from tags.store.catalogue import parse
from tags.store.unknown_values import parse_checked


def find(number: int) -> Export:
    outcomes.settle()
    if 0 < number < 2**63 and (export := Export.objects.filter(pk=number).first()):
        return export
    raise NotFound(_("There is no export %s.") % number)


def same_users(export: Export) -> Export | None:
    """The export whose list has them, if they were entrants or leavers and are new no more."""
    first = export.again or export
    if not first.since or first.state == Export.State.FAILED:
        return None
    if first.state == Export.State.WRITING:
        raise Conflict(_("This segment's last export is still being written. Wait for it."))
    if not first.listed:
        raise NotFound(_("Who was in this export is no longer known."))
    return first


def plan(export: Export) -> tuple[Query, Sending, str]:
    """The query, the way and the title. Entrants whose export failed are still entrants."""
    if first := same_users(export):
        return tree.Everyone(), Sending(again=first), export.title
    if segment := Segment.objects.filter(pk=export.segment_id or 0).first():
        return parse(segment.query), Sending(segment, Since(export.since)), segment.name
    if export.since:
        raise NotFound(_("This segment has been deleted."))
    if export.lost:
        raise Conflict(export.lost)
    # An erasure may have taken a value out of it, and excluding that would now exclude nobody.
    return parse_checked(export.query), Sending(), export.title
