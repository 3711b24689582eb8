"""Asking for runs, and carrying them out in their order, each by one process at a time."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from django.db import DatabaseError
from django.db.models import Q
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from accounts import audit
from accounts.roles import Actor, Right
from connections import attempts
from connections.deliveries import ledger
from connections.models import Delivery, Run, Send, Source
from core.errors import Conflict, NotFound, Refusal, quoted
from jobs import running
from jobs.models import ANYTHING
from jobs.running import Superseded
from tags.store.lock import writing

logger = logging.getLogger(__name__)
JOB = "run"
_POLL_SECONDS = 0.2
_MOST_STARTS = 3
_RETRY = timedelta(minutes=1)


def require_right(actor: Actor, task: Source | Delivery) -> None:
    actor.require(Right.ADMIN if isinstance(task, Source) or task.tag_id else Right.EXPORT)


def unfinished(task: Source | Delivery) -> Run | None:
    return task.runs.filter(Q(state__in=Run.ACTIVE) | Q(owes=True)).first()


def ask(actor: Actor | None, task: Source | Delivery, *, force: bool = False) -> Run:
    """A run that is under way, or owes something, is the answer. A schedule is no `actor`."""
    if actor:
        require_right(actor, task)
    with writing():
        if not type(task).objects.filter(pk=task.pk).exists():
            raise NotFound(_("%s has been deleted.") % quoted(task.name))
        if run := unfinished(task):
            # A second run of everyone would send them twice in a row.
            if run.owes and isinstance(task, Delivery) and task.send != Send.ALL:
                run.set(again=True)
            if run.owes and (actor or not run.retry_at):
                run.set(retry_at=None, state=run.state if run.active else Run.State.WAITING)
            if run.owes and actor:  # Its waits begin short again.
                run.set(failures=min(run.failures, 1), ended_at=None, alert_at=None)
        elif force and (run := task.last_run) and run.state == Run.State.HELD:
            run.set(state=Run.State.WAITING, job=None, error="", starts=0)
            run.set(ended_at=None, alert_at=None, counts=run.counts if run.source_id else {})
        else:
            run = task.runs.create(asked_by=actor.name if actor else "")
        if actor and force and not run.force:
            run.set(force=True)
            audit.record(actor, "run_released", name=task.name)
    return run


def release(actor: Actor, run: Run) -> Run:
    """Just this one, so that a double click or an old page forces no other."""
    with writing():
        last = run.task.last_run
        if last == run and last and last.force:
            return last
        if last != run or not last or last.state != Run.State.HELD:
            raise Conflict(_("This run is no longer held. See the latest one."))
        return ask(actor, run.task, force=True)


def cancel(actor: Actor, run: Run) -> Run:
    """A delivery gives up what it owes. Those who were certainly not sent stay entrants."""
    require_right(actor, run.task)
    with writing():
        if (current := unfinished(run.task)) != run or not current:
            raise Conflict(_("This run has ended."))
        if current.owes:
            ledger.give_up(current)
        error = _("Cancelled by %s.") % actor.name
        current.set(state=Run.State.FAILED, error=error, job=None, retry_at=None, again=False)
        audit.record(actor, "run_cancelled", name=run.task.name)
    return current


def in_order(tasks: Sequence[Source | Delivery]) -> list[Source | Delivery]:
    """Sources as they are given, and then deliveries by priority."""
    return sorted(tasks, key=lambda t: (t.priority, t.pk) if isinstance(t, Delivery) else (0, 0))


def ahead_of(run: Run) -> Run | None:
    """A delivery waits for the sources asked for before it, and for its channel's better ones."""
    if not (delivery := run.delivery) or run.owes:
        return None
    active = Run.objects.filter(state__in=Run.ACTIVE).order_by("pk")
    if source := active.exclude(source=None).filter(created_at__lte=run.created_at).first():
        return source
    if not delivery.channel_id:
        return None
    better = Q(delivery__priority__lt=delivery.priority)
    better |= Q(delivery__priority=delivery.priority, delivery__lt=delivery.pk)
    rivals = active.filter(better, delivery__channel=delivery.channel_id)
    return rivals.filter(Q(owes=False) | Q(again=True)).first()


def is_free(run: Run) -> bool:
    return run.state == Run.State.WAITING or (run.state == Run.State.RUNNING and not run.job_id)


def finish(task: Source | Delivery) -> Run | None:
    """Wait until it has no active run, doing whatever no other process does. Returns its last."""
    while run := task.runs.filter(state__in=Run.ACTIVE).first():
        while earlier := ahead_of(run):
            run = earlier
        if is_free(run):
            carry_out(run.pk)
        else:
            time.sleep(_POLL_SECONDS)
            running.requeue_abandoned()
    return task.last_run


def carry_out(pk: int) -> None:
    """Unless another process is quicker. If this one dies, its job goes, and the run is free."""
    with running.turn(JOB, "", ANYTHING, lambda: None) as attempt, suppress(Superseded):
        with writing():
            if not (run := Run.objects.filter(pk=pk).first()) or not is_free(run):
                return
            run.set(state=Run.State.RUNNING, job=attempt.job, starts=run.starts + 1)
            task = run.task
        with translation.override(task.language):
            try:
                _work(run)
            except attempts.Held as held:
                attempts.end(run, Run.State.HELD, str(held))
            except Refusal as refusal:
                attempts.end(run, Run.State.FAILED, str(refusal))
            except Superseded:
                raise
            except (DatabaseError, OSError) as error:
                logger.exception("A run of %s failed", task.name)
                cause = _("The database or the disk failed, and may be full (%s). Try it again.")
                attempts.end(run, Run.State.FAILED, cause % error, timezone.now() + _RETRY)
            except Exception:
                logger.exception("A run of %s failed", task.name)
                cause = _("Something went wrong. The server's log has the details.")
                attempts.end(run, Run.State.FAILED, cause)


def _work(run: Run) -> None:
    # Late, since every command's start would pay for their libraries.
    if run.delivery:
        from connections.deliveries import sending

        return sending.deliver(run)
    from connections.sources import pulling

    if run.starts > _MOST_STARTS:
        raise Refusal(_("The worker stopped each time it tried this. It may be short of memory."))
    assert run.source
    return pulling.pull(run, run.source)


def stopped() -> list[Run]:
    """The latest run of each source and delivery, where that is held or has failed."""
    tasks: list[Source | Delivery] = [*Source.objects.all(), *Delivery.objects.all()]
    return [run for task in tasks if (run := task.last_run) and run.state in Run.STOPPED]
