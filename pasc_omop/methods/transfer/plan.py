"""What the sites and the coordinator agree on before the first round."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Integral

from pasc_omop.errors import InputError
from pasc_omop.methods.arrays import Floats


@dataclass(frozen=True)
class TransferPlan:
    """The names of sites, classes, design columns and outcomes, each in one agreed order.

    `factors` names the covariate that each design column is a level of, so that a rare reference
    level can be protected too; it is required with a `least_count` above 1. The first `detailed`
    outcomes also get a row for each source. `targets` are all the sites unless named.

    A class with fewer than `least_count` people in an arm is withheld, and fewer events than that
    in an arm are blurred. `least_events` withholds an outcome with fewer events or non-events in
    an arm. That selects on the outcome and biases what is released, so it is off, at 1, unless
    asked for.

    With `overlapping_arms` one patient may be in both arms, on different dates. A group is then
    large enough to show only if one arm alone has `least_count` of it.
    """

    sites: Sequence[Hashable]
    classes: Sequence[Hashable]
    covariates: Sequence[Hashable]
    outcomes: Sequence[Hashable]
    factors: Sequence[Hashable] | None = None
    least_count: int = 1
    detailed: int = 1
    targets: Sequence[Hashable] | None = None
    least_events: int = 1
    overlapping_arms: bool = False

    def __post_init__(self) -> None:
        for field in ("sites", "classes", "covariates", "outcomes"):
            names = getattr(self, field)
            if isinstance(names, str) or len(set(map(str, names))) < len(names):
                raise InputError(f"The {field} are not a list of distinct names. Name each once.")
            if len(names) == 0 and field != "covariates":
                raise InputError(f"There are no {field}. Name at least one.")
            object.__setattr__(self, field, tuple(names))
        for field in ("least_count", "least_events"):
            least = getattr(self, field)
            if not isinstance(least, Integral) or least < 1:
                raise InputError(
                    f"{field} is {least!r}. Use a whole number, 1 to withhold nothing."
                )
        if not isinstance(self.detailed, Integral) or not 0 <= self.detailed <= len(self.outcomes):
            raise InputError(
                f"detailed is {self.detailed!r}. Use a whole number from 0 to the number of "
                f"outcomes, {len(self.outcomes)}."
            )
        if self.factors is None and self.least_count > 1 and self.covariates:
            raise InputError(
                "A least_count above 1 needs `factors`, because a rare reference level shows by "
                "subtraction. Name the covariate that each design column belongs to."
            )
        if self.factors is not None and len(self.factors) != len(self.covariates):
            raise InputError(
                f"There are {len(self.factors)} factors for {len(self.covariates)} design "
                "columns. Give one for each column."
            )
        if not self.target_slots or len(set(self.target_slots)) < len(self.target_slots):
            raise InputError("The targets are empty or repeat. Name each once, or leave them out.")

    def slot(self, site: Hashable) -> int:
        """Return a site's position in every open array."""
        if site not in self.sites:
            raise InputError(f"There is no site {site!r}. Choose one of {list(self.sites)}.")
        return self.sites.index(site)

    def fewest_patients(self, by_arm: Floats) -> Floats:
        """Return how many patients there are at least, from counts whose first axis is the arm."""
        fewest: Floats = by_arm.max(axis=0) if self.overlapping_arms else by_arm.sum(axis=0)
        return fewest

    @property
    def target_slots(self) -> list[int]:
        return [self.slot(site) for site in (self.sites if self.targets is None else self.targets)]

    @property
    def blurred_counts(self) -> range:
        """Return the counts of events in an arm that are small, and yet not withheld."""
        return range(self.least_events, self.least_count)

    @property
    def cohorts(self) -> dict[str, Hashable]:
        """Return each class under the name that requests use for it."""
        return {f"class {name}": name for name in self.classes}

    @property
    def factor_columns(self) -> list[list[int]]:
        """Return the positions of each covariate's design columns."""
        columns: dict[Hashable, list[int]] = {}
        for position, factor in enumerate(
            self.covariates if self.factors is None else self.factors
        ):
            columns.setdefault(factor, []).append(position)
        return list(columns.values())
