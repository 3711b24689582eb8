"""A delivery's run. It records whom it owes, and sends each batch until it is acknowledged."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial

from django.utils import timezone

from accounts import audit
from connections import attempts
from connections.attempts import Held, committing
from connections.deliveries import holds, ledger, payloads, planning, saved
from connections.deliveries.ledger import Part
from connections.deliveries.payloads import Batch
from connections.models import Delivery, Run, Send
from connections.systems import registry
from connections.systems.base import Failure
from connections.systems.webhook import Webhook
from core import scratch
from core.database import reading
from jobs.running import Superseded
from tags.bitmaps.bitmap import Bitmap
from tags.exports.columns import contact_name
from tags.models.catalogue import HELD_OUT, SENT
from tags.store import own_events

BATCH_USERS = 1000
PATIENCE = timedelta(minutes=1)  # Then the run has failed, and the worker goes on retrying.
FIRST_WAIT, LONGEST_WAIT = timedelta(seconds=1), timedelta(hours=1)
GIVE_UP = timedelta(days=3)  # From then on, only its next run retries.
Leave = Callable[[], None]
Prepare = Callable[[Delivery, Batch], Leave]  # Makes a batch ready to leave.


class _Outdated(Exception):
    """Things have changed since the work ahead of a write."""


def deliver(run: Run) -> None:
    while not run.owes:
        with suppress(_Outdated):
            _plan(run, _current(run))
    failing_since = None
    with _destination(run) as prepare:
        while run.active:
            _wait(run)
            try:
                with suppress(_Outdated):
                    _send_next(run, prepare)
                    failing_since = None
            except Failure as failure:
                failing_since = failing_since or timezone.now()
                _back_off(run, failure, failing_since + PATIENCE)


def _back_off(run: Run, failure: Failure, deadline: datetime) -> None:
    now = timezone.now()
    wait = min(FIRST_WAIT * 2 ** min(run.failures, 20), LONGEST_WAIT)
    if not run.ended_at and deadline - now > FIRST_WAIT:  # A last try as its patience ends.
        wait = min(wait, deadline - now - FIRST_WAIT / 2)
    retry_at = now + max(wait, timedelta(seconds=failure.wait))
    with committing(run):
        run.set(failures=run.failures + 1, error=str(failure), retry_at=retry_at)
        if retry_at > deadline:
            is_stale = now - (run.planned_at or now) > GIVE_UP
            attempts.end(run, Run.State.FAILED, str(failure), None if is_stale else retry_at)


def _plan(run: Run, delivery: Delivery) -> None:
    owner, at = saved.owner_of(delivery), timezone.now()
    own_events.ensure()
    uncapped = planning.plan(delivery)
    plan = uncapped.under_cap(delivery)
    if not run.force and (reason := holds.reason(delivery, plan, run)):
        with committing(run):
            run.set(counts=plan.counts)
        raise Held(reason)
    payloads.refuse_unfit(delivery, plan.sent)
    disregarded = [tag.pk for tag in holds.unheeded_opt_outs(delivery, plan)] if run.force else []
    with ledger.recording(delivery, HELD_OUT, plan.held_out, at):
        attempts.confirm(run)
        if saved.settings_of(_current(run)) != saved.settings_of(delivery):
            raise _Outdated
        # Only now can no other delivery take the same users.
        if (final := uncapped.under_cap(delivery)).capped != plan.capped:
            raise _Outdated
        Part.KNOWN.remove(delivery, final.forgotten)
        Part.KNOWN.add(delivery, final.there_before)
        if delivery.send == Send.ENTERED:
            Part.KNOWN.add(delivery, final.held_out)
        for part, users in {
            Part.OWED: final.sent,
            Part.OWED_LEFT: final.left,
            Part.SUPPRESSED: final.suppressed,
            Part.CAPPED: final.capped,
            Part.HELD_OUT: final.held_out,
            Part.SENT: Bitmap(),
        }.items():
            part.put(delivery, users)
        Delivery.objects.filter(pk=delivery.pk).update(
            started=True,
            planned=delivery.planned + 1,
            disregarded=delivery.disregarded + disregarded,
        )
        texts = [*filter(None, map(contact_name, payloads.wanted(delivery)))]
        about = {"name": delivery.name, "connection": delivery.connection.name}
        if size := len(final.sent) + len(final.left):
            audit.record(owner, "delivered", **about, users=size, text_columns=texts)
        counts = final.counts | {"sent": 0, "left": 0, "owed": len(final.sent)}
        run.set(owes=True, number=delivery.planned + 1, planned_at=at, counts=counts)


def _wait(run: Run) -> None:
    """Someone may ask for a retry at once, or cancel it."""
    while run.retry_at and (seconds := (run.retry_at - timezone.now()).total_seconds()) > 0:
        time.sleep(min(seconds, 0.5))
        asked = Run.objects.filter(pk=run.pk, job=run.job_id or 0)
        run.retry_at = asked.values_list("retry_at", flat=True).first()


def _send_next(run: Run, prepare: Prepare) -> None:
    delivery, batch = _take(run)
    is_file = delivery.connection.kind != registry.WEBHOOK
    if not (batch.users or (is_file and not run.batches)):
        with committing(run):
            # Whoever is missing by now has been erased.
            lost = run.counts["suppressed"] + run.counts["owed"]
            run.set(owes=False, retry_at=None, counts=run.counts | {"owed": 0, "suppressed": lost})
            return attempts.end(run, Run.State.DONE)
    leave, doubted = prepare(delivery, batch), run.in_doubt
    with committing(run):  # Making a large file takes a while.
        at = timezone.now()
        if _as_it_may_go(delivery) != batch:
            raise _Outdated
        run.set(in_doubt=True)
    try:
        leave()
    except Failure as failure:
        with committing(run):
            run.set(in_doubt=doubted or failure.in_doubt)
        raise
    with ledger.recording(delivery, SENT, batch.users - batch.left, at):
        attempts.confirm(run)
        ledger.settle(run, delivery, batch.users, Bitmap())
        run.set(batches=run.batches + 1, failures=0, in_doubt=False, retry_at=None, error="")
    return None


def _take(run: Run) -> tuple[Delivery, Batch]:
    """The batch that is on its way, or else the next. Nobody ever joins one that has been tried."""
    with committing(run):
        delivery = _current(run)
        saved.owner_of(delivery)
        is_webhook = delivery.connection.kind == registry.WEBHOOK
        while True:
            if not Part.BATCH.users(delivery):
                if is_webhook and (run.failures or run.in_doubt):  # Its ID may have been seen.
                    run.set(batches=run.batches + 1, failures=0, in_doubt=False)
                owed = ledger.first_owed(delivery, BATCH_USERS) if is_webhook else _owed(delivery)
                Part.BATCH.add(delivery, owed)
            users, batch = Part.BATCH.users(delivery), _as_it_may_go(delivery)
            if barred := users - batch.users:
                doubtful = barred & ledger.perhaps_sent(run, delivery)
                with ledger.recording(delivery, SENT, doubtful, timezone.now()):
                    ledger.settle(run, delivery, doubtful, barred - doubtful)
            if batch.users or not users:
                return delivery, batch


def _owed(delivery: Delivery) -> Bitmap:
    return Part.OWED.users(delivery) | Part.OWED_LEFT.users(delivery)


def _as_it_may_go(delivery: Delivery) -> Batch:
    with reading():
        users = Part.BATCH.users(delivery)
        left, barred = (
            Part.OWED_LEFT.users(delivery, users),
            planning.suppressed_among(delivery, users),
        )
        erased = planning.being_erased(left)
    return Batch(users - (barred - left) - erased, left - erased, left & barred - erased)


@contextmanager
def _destination(run: Run) -> Iterator[Prepare]:
    system, at = registry.opened(_current(run).connection), run.planned_at or timezone.now()
    if isinstance(system, Webhook):
        with system.posting() as post:
            yield lambda delivery, batch: partial(
                post, f"msg_{run.key}_{run.batches}", payloads.message(delivery, batch, at)
            )
        return
    with scratch.folder() as folder:

        def prepare(delivery: Delivery, batch: Batch) -> Leave:
            with (file := folder / "file").open("wb") as out:
                payloads.write(out, delivery, batch)
            return partial(system.publish, file, saved.path_for(delivery, run.number, at))

        yield prepare


def _current(run: Run) -> Delivery:
    if found := Delivery.objects.select_related("connection").filter(runs=run).first():
        return found
    raise Superseded
