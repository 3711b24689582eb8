"""`make drills`: faults in real processes, while writers write and readers check every answer."""

import random
import threading
import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import cycle, islice

from drills import faults, runs
from drills.caller import Caller
from drills.stage import Stage, staged
from drills.traffic import (
    Checkins,
    Contacts,
    Edits,
    Gifts,
    Imports,
    Members,
    Messages,
    Orders,
    Stream,
)
from tests.programs import wait_for

Fault = Callable[[Stage], None]
Kind = Callable[[int], Stream]
LANES: dict[Kind, int] = {
    Checkins: 8,
    Edits: 2,
    Members: 2,
    Gifts: 2,
    Contacts: 1,
    Orders: 2,
    Messages: 1,
}
READERS = 4


def drill(stage: Stage, planned: list[Fault]) -> None:
    call, over, imports = Caller(stage), threading.Event(), Imports()
    streams = [kind(lane) for kind, lanes in LANES.items() for lane in range(lanes)]
    traffic: list[Stream | Imports] = [*streams, imports]
    for each in traffic:
        each.write(call)

    def repeat(step: Callable[[Caller], None]) -> int:
        times = 0
        while not over.wait(0.02):
            step(call)
            times += 1
        return times

    def check_one(call: Caller) -> None:
        random.choice([random.choice(streams), imports]).check(call)

    with ThreadPoolExecutor(len(traffic) + READERS) as pool:
        writers = [pool.submit(repeat, each.write) for each in traffic]
        readers = [pool.submit(repeat, check_one) for _reader in range(READERS)]
        try:
            for fault in planned:
                time.sleep(random.random() / 2)
                fault(stage)
                _wait_for_recovery(streams, writers + readers)
        finally:
            over.set()
    *_written, read = (sum(each.result() for each in some) for some in (writers, readers))
    print("  faults:", _listed(Counter(fault.__name__.replace("_", " ") for fault in planned)))
    acknowledged: Counter[str] = Counter()
    for stream in streams:
        stream.conclude(call)
        acknowledged[type(stream).__name__.lower()] += stream.acknowledged
    print(f"  acknowledged, and all present: {_listed(acknowledged)}, {imports.conclude(call)}")
    print(
        f"  {(grouped := stage.events_in_groups()):,} writes of events shared a commit with another"
    )
    assert grouped, "No group was ever formed."
    wait_for(lambda: not stage.tails(), 60)  # The worker folds them, and no answer changes.
    for stream in streams:
        stream.conclude(call)
    print(f"  {read:,} reads, all right. Requests sent again after: {_listed(call.failures)}")
    assert call.failures["503"], "No write ever failed, so the full disk was not felt."
    print("  verify:", stage.site.run("verify"), flush=True)


def _wait_for_recovery(streams: list[Stream], running: list[Future[int]]) -> None:
    before = [stream.acknowledged for stream in streams]

    def recovered() -> bool:
        for each in running:
            if each.done() and (error := each.exception()):
                raise AssertionError("A check failed.") from error
        return all(stream.acknowledged > n + 1 for stream, n in zip(streams, before, strict=True))

    wait_for(recovered, 120)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items()))


def main() -> None:
    parser = ArgumentParser(prog="make drills ARGS=", description=__doc__)
    parser.add_argument("--short", action="store_true", help="each kind of fault")
    parser.add_argument("--only", choices=["writes", "runs"])
    databases = {"SQLite": faults.ON_SQLITE, "PostgreSQL": faults.ON_POSTGRESQL}
    parser.add_argument("--on", choices=databases, help="only this database")
    asked = parser.parse_args()
    for name, kinds in databases.items():
        if asked.on not in (None, name):
            continue
        if asked.only != "runs":
            planned = list(islice(cycle(kinds), len(kinds) if asked.short else 105))
            random.shuffle(planned)
            print(f"{name} and Redis, {len(planned)} faults", flush=True)
            with staged(on_postgres=name == "PostgreSQL") as stage:
                drill(stage, planned)
        if asked.only != "writes" and not (asked.short and name == "SQLite"):
            many = len(runs.FAULTS) if asked.short else 105
            print(f"Sources and deliveries on {name}, {many} faults", flush=True)
            with staged(on_postgres=name == "PostgreSQL") as stage:
                print("  faults:", _listed(runs.drill(stage, many)))


if __name__ == "__main__":
    main()
