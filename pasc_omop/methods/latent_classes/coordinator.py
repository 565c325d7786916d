"""The coordinator's part. It sees only totals, and the same totals lead to the same requests."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from numbers import Integral, Real

from pandas.api.types import is_list_like

from pasc_omop.errors import InputError
from pasc_omop.methods.latent_classes.candidates import Candidates
from pasc_omop.methods.latent_classes.census import take_census
from pasc_omop.methods.latent_classes.items import Item, as_items
from pasc_omop.methods.latent_classes.requests import (
    MAX_CLASSES,
    MAX_GROUPS,
    MAX_PARAMETERS,
    most_starts,
)
from pasc_omop.methods.latent_classes.results import Selection
from pasc_omop.methods.network import Protocol

DEFAULT_CLASSES = range(2, 7)  # Jing et al., "Statistical analysis"
TOLERANCE = 1e-5
MAX_ROUNDS = 500


def coordinate(
    items: Sequence[Hashable],
    classes: int | Iterable[int] = DEFAULT_CLASSES,
    *,
    covariates: Sequence[Hashable] = (),
    cohort: str = "",
    recording_rates: bool = False,
    recorded_together: Sequence[Sequence[Hashable]] = (),
    starts: int | None = None,
    seed: int = 0,
    tolerance: float = TOLERANCE,
    max_rounds: int = MAX_ROUNDS,
    patience: int | None = None,
) -> Protocol[Selection]:
    """Fit each number of classes, all in the same rounds. Run it with `run_protocol`.

    A fit has converged when its next step promises less than `tolerance` in log-likelihood.
    `max_rounds` includes the first round, for totals, and the last, for standard errors.
    With `recording_rates` each model is also fitted with them, and BIC chooses between the two.
    A model that is far behind a finished one by BIC is cut short after `patience` rounds.
    """
    listed = as_items(items)
    wanted = _class_counts(classes)
    _check_whole("seed", seed, 0, 2**64 - 1)
    _check_whole("max_rounds", max_rounds, 3, 100_000)
    if not (isinstance(tolerance, Real) and 1e-8 <= tolerance <= 100):
        raise InputError(f"tolerance is {tolerance!r}. Give a number from 1e-8 to 100.")
    size = wanted[-1] * (sum(item.n_questions for item in listed) + len(covariates))
    if size > MAX_PARAMETERS:
        raise InputError(
            f"{wanted[-1]} classes need {size:,} shared parameters, and the limit is "
            f"{MAX_PARAMETERS:,}. Fit fewer classes, or leave out rare items."
        )
    if starts is not None:
        _check_whole("starts", starts, 1, most_starts(size))

    _check_groups(recorded_together, listed)
    if patience is not None:
        _check_whole("patience", patience, 3, 100_000)

    census = yield from take_census(cohort, listed, tuple(covariates))
    skipped = {count: reason for count in wanted if (reason := census.objection(count))}
    if len(skipped) == len(wanted):
        raise InputError(f"{skipped[wanted[0]]} Fit fewer classes, or add patients or items.")
    rated = census.with_rates(recorded_together) if recording_rates else None
    candidates = Candidates(starts, seed, tolerance, max_rounds, patience or max_rounds)
    counts = [count for count in wanted if count not in skipped]
    return (yield from candidates.select(census, rated, counts, skipped))


def _check_groups(groups: Sequence[Sequence[Hashable]], items: Sequence[Item]) -> None:
    binary = [item.name for item in items if item.categories == (0, 1)]
    if len(groups) > MAX_GROUPS or not all(
        is_list_like(group) and all(name in binary for name in group) for group in groups
    ):
        raise InputError(
            f"recorded_together is {groups!r}. Give up to {MAX_GROUPS} lists of the names of 0/1 "
            "items."
        )


def _class_counts(classes: int | Iterable[int]) -> list[int]:
    counts = list(islice(classes, 1_000)) if isinstance(classes, Iterable) else [classes]
    if not counts:
        raise InputError("No number of classes was given. Give one or more, such as range(2, 7).")
    for count in counts:
        _check_whole("The number of classes", count, 1, MAX_CLASSES)
    return sorted({int(count) for count in counts})


def _check_whole(name: str, value: object, least: int, most: int) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{name} is {value!r}. Give a whole number from {least} to {most:,}.")
