"""Running training's scans and fits side by side.

Each has its own seed and one thread, so no result depends on how many run at once. XGBoost,
scikit-learn's trees and scipy's sparse products all release the interpreter's lock.
"""

import logging
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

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
    function: Callable[[Item], Result], items: Sequence[Item], doing: str
) -> dict[Item, Result]:
    """Return `function` of each item, logging progress under the words `doing`."""
    results = {}
    pool = ThreadPoolExecutor(thread_count())
    try:
        futures = {item: pool.submit(function, item) for item in items}
        for done, (item, future) in enumerate(futures.items()):
            logger.info(doing, extra={"progress": (done, len(futures))})
            results[item] = future.result()
    finally:
        # After an error or an interrupt, what has not begun never does.
        pool.shutdown(wait=False, cancel_futures=True)
    return results
