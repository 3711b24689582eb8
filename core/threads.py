"""Using a second core for work that gives up Python's global lock, as Arrow's and numpy's does."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
_THREADS = 2


def in_order(tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Their results. Unlike `Executor.map`, it takes only as many ahead as there are threads.

    `tasks` is read on the calling thread, so it may use the database. A task may not.
    """
    tasks = iter(tasks)
    first = deque(islice(tasks, 2))
    if len(first) == 1:  # Not worth starting a thread.
        yield first.pop()()
        return
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        while first:
            running.append(pool.submit(first.popleft()))
        for task in tasks:
            running.append(pool.submit(task))
            if len(running) > _THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
