"""When a delivery had better wait for someone to look."""

import statistics
from collections.abc import Iterator
from datetime import date

from django.utils.translation import gettext as _

from connections.deliveries.planning import Plan
from connections.models import Delivery, Run, Source
from connections.sources.saved import options_of
from core.database import reading
from core.errors import quoted
from tags.bitmaps import periods
from tags.catalogue import suppression
from tags.models import Kind, Segment, Target
from tags.query import program
from tags.query.names import name_key
from tags.store import chunks, days
from tags.store.catalogue import binding

_RUNS_COMPARED = 10


def reason(delivery: Delivery, plan: Plan, run: Run | None = None) -> str:
    """Blocking too many harms nobody, so a block list is held only for its leavers."""
    reasons = [*_too_large(delivery, plan)]
    if delivery.segment:
        targets = [*_named_by(delivery.segment), *binding(delivery.channel_key)]
        reasons += [*_failed_sources(targets), *_silent_events(delivery, targets)]
    # Whoever asks for a run has been warned by the preview. But a hold lasts until it is answered,
    # and one for another reason must name this too, since releasing it answers both.
    before = delivery.runs.exclude(state__in=Run.ACTIVE).first()
    if run and (reasons or not run.asked_by or (before and before.state == Run.State.HELD)):
        reasons.append(warning(delivery, plan))
    return " ".join(filter(None, reasons))


def warning(delivery: Delivery, plan: Plan) -> str:
    cause = _(
        "%(name)s looks like an opt-out but does not suppress, so %(users)s of its users"
        " would be sent. An admin can press Suppress on the tag's page."
    )
    found = unheeded_opt_outs(delivery, plan).items()
    return " ".join(cause % {"name": quoted(tag.name), "users": f"{n:,}"} for tag, n in found)


def unheeded_opt_outs(delivery: Delivery, plan: Plan) -> dict[Target, int]:
    """The tags named like opt-outs whose users would be sent, and how many those are."""
    if not delivery.segment:
        return {}
    known = {*delivery.disregarded, *(target.pk for target in _named_by(delivery.segment))}
    with reading():
        found: dict[Target, int] = {
            tag: len(plan.sent & chunks.bitmap(program.Source(tag.pk), plan.sent.chunks))
            for tag in suppression.seeming()
            if tag.pk not in known
        }
    return {tag: users for tag, users in found.items() if users}


def _too_large(delivery: Delivery, plan: Plan) -> Iterator[str]:
    size = len(plan.left) + (0 if delivery.tag_id else len(plan.sent))
    done = delivery.runs.filter(state=Run.State.DONE).values_list("counts", flat=True)
    sizes = [counts["sent"] + counts["left"] for counts in done[:_RUNS_COMPARED]]
    if sizes and size > max(delivery.hold_users, delivery.hold_factor * statistics.median(sizes)):
        cause = _("It would send %(size)s users, and its last runs sent about %(usual)s.")
        yield cause % {"size": f"{size:,}", "usual": f"{statistics.median(sizes):,.0f}"}


def _named_by(segment: Segment) -> list[Target]:
    segments = segment.with_those_used()
    return list(Target.objects.filter(segments__in=segments).distinct().order_by("pk"))


def _failed_sources(targets: list[Target]) -> Iterator[str]:
    """One that says who is a user at all is under every segment."""
    keys = {(target.kind, target.key) for target in targets}
    for source in Source.objects.all():
        last = source.runs.exclude(state__in=Run.ACTIVE).first()
        if not (last and last.state in Run.STOPPED):
            continue
        options = options_of(source)
        named = (Kind.TAG, options.tag), (Kind.EVENT, options.event)
        written = {(kind, name_key(name)) for kind, name in named if name}
        if options.retire_absent or keys & {*written, *source.targets.values_list("kind", "key")}:
            cause = _("It rests on the source %s, whose last run failed or is held.")
            yield cause % quoted(source.name)


def _silent_events(delivery: Delivery, targets: list[Target]) -> Iterator[str]:
    """Today is not over, so it is not among the quiet days."""
    today = days.today().toordinal()
    for event in (each for each in targets if each.kind == Kind.EVENT and not each.is_own):
        parts = chunks.parts_of(event.pk)
        had = {*filter(periods.is_day, parts), *periods.days_in(periods.TAIL, parts)}
        last = max((day for day in had if day <= today), default=today)
        steady = had.issuperset(range(last - delivery.steady_days + 1, last))
        if steady and 0 < delivery.quiet_days < today - last:
            cause = _("The event %(name)s arrived every day, and then not after %(day)s.")
            yield cause % {"name": quoted(event.name), "day": date.fromordinal(last)}
