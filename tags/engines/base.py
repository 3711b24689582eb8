"""What both engines share: they are given only the work that a chunk really needs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from tags.bitmaps.bits import NONE, SPAN, Bits
from tags.query.folding import Plan, fold
from tags.query.program import Program
from tags.store import blobs
from tags.store.blobs import Ref
from tags.store.chunks import Manifest

_MEMBERS_AT_ONCE = 16
_CACHED_STEPS = 200
_cached_fold = lru_cache(maxsize=512)(fold)


class Task(NamedTuple):
    """A program to run on one chunk, none of whose sources is empty there."""

    number: int
    program: Program
    refs: list[Ref]


class Engine(ABC):
    """Runs a program over the chunks of a manifest. It holds no truth of its own."""

    @abstractmethod
    def sizes(self, tasks: list[Task]) -> list[list[int]]:
        """For each task, the size of each output."""

    @abstractmethod
    def results(self, tasks: list[Task]) -> list[Bits]:
        """For each task, its one output."""

    @abstractmethod
    def describe(self) -> str:
        """What is answering right now, for the footer."""

    def count(self, program: Program, manifest: Manifest) -> list[int]:
        """The size of each output."""
        totals, tasks, plans = [0] * len(program.outputs), [], []
        for number, refs, plan in _planned(program, manifest):
            for output, source in plan.stored.items():
                totals[output] += refs[source].size
            if plan.computed:
                tasks.append(Task(number, plan.program, [refs[index] for index in plan.loads]))
                plans.append(plan)
        for plan, sizes in zip(plans, self.sizes(tasks), strict=True):
            for output, place in plan.computed.items():
                totals[output] += sizes[place]
        return totals

    def members(self, program: Program, manifest: Manifest) -> Iterator[tuple[int, Bits]]:
        """The one output, chunk by chunk in the manifest's order, computed as it is asked for."""
        planned, size = _planned(program, manifest), 1  # One chunk usually fills a page.
        while batch := list(islice(planned, size)):
            tasks = [
                Task(number, plan.program, [refs[index] for index in plan.loads])
                for number, refs, plan in batch
                if plan.computed
            ]
            results = iter(self.results(tasks))
            for number, refs, plan in batch:
                if plan.stored:
                    yield number, blobs.load([refs[plan.stored[0]]])[0]
                else:
                    yield number, next(results) if plan.computed else NONE
            size = min(2 * size, _MEMBERS_AT_ONCE)


def _planned(program: Program, manifest: Manifest) -> Iterator[tuple[int, list[Any], Plan]]:
    plans: dict[tuple[int, ...], Plan] = {}
    folded = _cached_fold if len(program.steps) + len(program.sources) < _CACHED_STEPS else fold
    for number, refs in manifest.items():
        fills = tuple([1 + (ref.size == SPAN) if ref else 0 for ref in refs])
        if fills not in plans:
            plans[fills] = folded(program, fills)
        yield number, refs, plans[fills]
