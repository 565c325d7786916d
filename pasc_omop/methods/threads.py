"""Using every core: independent pieces of work side by side, each on one thread.

So no result depends on how many run at once. XGBoost, scikit-learn's trees and the products of
NumPy and SciPy all release the interpreter's lock.
"""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from threadpoolctl import threadpool_limits

logger = logging.getLogger(__name__)

#: Each thread holds its own copy of a fold's features.
_MOST_THREADS = 6

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """Return the cores that this process may use, or OMP_NUM_THREADS, which XGBoost also obeys."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return min(int(asked), _MOST_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


def side_by_side(
    function: Callable[[Item], Result], items: Sequence[Item], doing: str = ""
) -> dict[Item, Result]:
    """Return `function` of each item, logging progress under any words `doing`."""
    if len(items) == 1 and not doing:
        return {items[0]: function(items[0])}
    results = {}
    pool = ThreadPoolExecutor(thread_count())
    try:
        futures = {item: pool.submit(function, item) for item in items}
        for done, (item, future) in enumerate(futures.items()):
            if doing:
                logger.info(doing, extra={"progress": (done, len(futures))})
            results[item] = future.result()
    finally:
        # After an error or an interrupt, what has not begun never does.
        pool.shutdown(wait=False, cancel_futures=True)
    return results


@contextmanager
def small_matrices() -> Iterator[None]:
    """Keep BLAS to one thread. On matrices as small as a fit's, more only spin."""
    with threadpool_limits(1, "blas"):
        yield
