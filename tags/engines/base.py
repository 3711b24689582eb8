"""What both engines share: they are given only the work that a chunk really needs."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from cachetools import LRUCache, cached

from tags.bitmaps.bits import NONE, SPAN, Bits
from tags.query.circuit import Fill, Plan, fold
from tags.query.program import AnySource, Program
from tags.store import blobs
from tags.store.blobs import ChunkList, Ref
from tags.store.chunks import Manifest

_MEMBERS_AT_ONCE = 16
_CACHED_STEPS = 50_000  # About 25 MB.

Fills = tuple[int, ...]


class Task(NamedTuple):
    """A program to run on one chunk, none of whose sources is empty there."""

    number: int
    program: Program
    sources: list[AnySource]  # In place of the program's own.
    refs: list[Ref]


class Batch(NamedTuple):
    """The same for several chunks."""

    numbers: list[int]
    program: Program
    sources: list[AnySource]
    lists: list[ChunkList]

    def tasks(self) -> Iterator[Task]:
        for number in self.numbers:
            yield Task(
                number, self.program, self.sources, [each.refs[number] for each in self.lists]
            )


class Engine(ABC):
    """Runs a program over the chunks of a manifest. It holds no truth of its own."""

    @abstractmethod
    def sizes(self, work: list[Batch]) -> list[list[int]]:
        """For each batch, the size of each output over all its chunks."""

    @abstractmethod
    def results(self, tasks: list[Task]) -> list[Bits]:
        """For each task, its one output."""

    @abstractmethod
    def describe(self) -> str:
        """What is answering right now, for the footer."""

    def totals(self, program: Program, lists: Sequence[ChunkList]) -> list[int]:
        """The size of each output, given the chunks of each source."""
        totals, work, plans = [0] * len(program.outputs), [], []
        for fills, numbers in _by_fills(lists):
            plan = _fold(program.steps, program.outputs, fills)
            for output, source in plan.stored.items():
                totals[output] += sum(lists[source].refs[number].size for number in numbers)
            if plan.computed:
                sources, loads = _loaded(plan, program.sources), _loaded(plan, lists)
                work.append(Batch(sorted(numbers), plan.program, sources, loads))
                plans.append(plan)
        for plan, sizes in zip(plans, self.sizes(work), strict=True):
            for output, place in plan.computed.items():
                totals[output] += sizes[place]
        return totals

    def members(self, program: Program, manifest: Manifest) -> Iterator[tuple[int, Bits]]:
        """The one output, chunk by chunk in the manifest's order, computed as it is asked for."""
        planned, size = _planned(program, manifest), 1  # One chunk usually fills a page.
        while batch := list(islice(planned, size)):
            tasks = [
                Task(number, plan.program, _loaded(plan, program.sources), _loaded(plan, refs))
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


_fold = cached(LRUCache(_CACHED_STEPS, lambda plan: plan.weight), lock=threading.Lock())(fold)


def _loaded(plan: Plan, of_each_source: Sequence[Any]) -> list[Any]:
    return [of_each_source[index] for index in plan.loads]


def _by_fills(lists: Sequence[ChunkList]) -> Iterator[tuple[Fills, frozenset[int]]]:
    """The numbers of the chunks that have users, grouped by how full each source is there."""
    everyone, *others = lists
    unsplit = [([Fill.FULL], everyone.full), ([Fill.SOME], everyone.partial)]
    while unsplit:
        fills, numbers = unsplit.pop()
        if not numbers:
            continue
        for each in others[len(fills) - 1 :]:
            if numbers <= each.partial:
                fills.append(Fill.SOME)
                continue
            some, full = numbers & each.partial, numbers & each.full
            split = {Fill.EMPTY: numbers - some - full, Fill.SOME: some, Fill.FULL: full}
            (fill, numbers), *rest = [group for group in split.items() if group[1]]
            unsplit += [([*fills, other], group) for other, group in rest]
            fills.append(fill)
        yield tuple(fills), numbers


def _planned(program: Program, manifest: Manifest) -> Iterator[tuple[int, list[Any], Plan]]:
    plans: dict[Fills, Plan] = {}
    for number, refs in manifest.items():
        fills = tuple([1 + (ref.size == SPAN) if ref else 0 for ref in refs])
        if fills not in plans:
            plans[fills] = _fold(program.steps, program.outputs, fills)
        yield number, refs, plans[fills]
