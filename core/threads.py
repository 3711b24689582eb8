"""Using a second core for work that gives up Python's global lock, as Arrow's and numpy's does."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
_THREADS = 2


def in_order(tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Their results. Unlike `Executor.map`, it takes only as many ahead as there are threads.

    `tasks` is read on the calling thread, so it may use the database. A task may not.
    """
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for task in tasks:
            running.append(pool.submit(task))
            if len(running) > _THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
