"""Why an estimate is missing: the codes that sites send, and the words that tables show."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Status(IntEnum):
    """Zero is what a slot holds when nobody wrote to it."""

    ABSENT = 0
    OK = 1
    NO_EVENTS_IN_ARM = 2
    NO_EVENTS = 3
    EMPTY_CLASS = 4
    SMALL_ARM = 5
    NO_OVERLAP = 6
    FEW_EVENTS = 7
    SMALL_WEIGHTED_ARM = 8
    UNLIKE_TARGET = 9
    NO_TARGET = 10
    NOT_RECORDED = 11


_REASONS = {
    Status.ABSENT: "the site did not answer",
    Status.NO_EVENTS: "next to no events in either arm, so no ratio",
    Status.EMPTY_CLASS: "no patients in this class",
    Status.SMALL_ARM: "too few exposed or unexposed patients",
    Status.NO_OVERLAP: "exposed and unexposed patients do not overlap",
    Status.FEW_EVENTS: "withheld: too few patients with or without the outcome in an arm",
    Status.SMALL_WEIGHTED_ARM: "too few patients carry an arm's weight",
    Status.UNLIKE_TARGET: "the source's patients do not overlap the target's",
    Status.NO_TARGET: "the target has no estimate of its own",
    Status.NOT_RECORDED: "the site does not record this outcome",
}


def has_ratio(status: ArrayLike) -> NDArray[np.bool_]:
    """Say where both the risk difference and the risk ratio can be estimated."""
    return np.isin(status, [Status.OK, Status.NO_EVENTS_IN_ARM])


def has_difference(status: ArrayLike) -> NDArray[np.bool_]:
    """Say where at least the risk difference can be estimated."""
    return has_ratio(status) | np.isin(status, [Status.NO_EVENTS])


def reasons(status: ArrayLike) -> Any:
    """Return each status as words, which are empty where nothing is missing."""
    words = np.array([_REASONS.get(code, "") for code in Status], dtype=object)
    return words[np.asarray(status)]
