"""The models that BIC chooses among: each number of classes, with and without recording rates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from pasc_omop.methods.latent_classes.census import Census
from pasc_omop.methods.latent_classes.estimates import finish
from pasc_omop.methods.latent_classes.requests import most_starts
from pasc_omop.methods.latent_classes.results import LatentClassFit, Selection
from pasc_omop.methods.latent_classes.search import search
from pasc_omop.methods.network import Protocol, together

# Local maxima multiply with the classes. Any larger number of classes gets the last entry.
_STARTS = (1, 10, 30, 150, 200, 300)
# Large tables are slow to fit and have fewer maxima, so their starts are cut back towards ten.
_CELLS_FOR_ALL_STARTS = 20_000_000
_FEWEST_STARTS = 10
_MOST_STARTS_WITH_RATES = 30  # each costs a site several times as much
_BIC_MARGIN = 10  # a model that is behind by less is never cut short
_OTHER_ROUNDS = 2  # than the search's: the census, and the last


@dataclass
class Candidates:
    """Fits every model in the same rounds, and keeps track of those that have finished."""

    starts: int | None
    seed: int
    tolerance: float
    max_rounds: int
    patience: int
    finished: list[LatentClassFit] = field(default_factory=list)

    def select(
        self,
        census: Census,
        rated: Census | None,
        counts: Sequence[int],
        skipped: Mapping[int, str],
    ) -> Protocol[Selection]:
        """Return the plain fits, unless the best of all has rates. `counts` is in order."""
        searches = [self._fit(census, count) for count in counts]
        if rated:
            fewest, *others = [count for count in counts if count > 1] or counts
            first = self._fit_then_one_class if counts[0] < fewest else self._fit
            searches += [first(rated, fewest), *(self._fit(rated, count) for count in others)]
        fits = yield from together(searches)
        rounds = max(fit.rounds for fit in self.finished)
        plain = dict(zip(counts, fits, strict=False))
        better = {
            fit.classes: fit
            for fit in self.finished
            if fit.n_rates and fit.bic < plain[fit.classes].bic
        }
        without = Selection(plain, skipped, rounds)
        with_rates = Selection(plain | better, skipped, rounds, without)
        return with_rates if with_rates.best.n_rates else without

    def _fit(self, census: Census, classes: int, delay: int = 0) -> Protocol[LatentClassFit]:
        """Fit one model, which begins `delay` rounds after the others."""
        if census.recording and classes == 1:
            prevalence = {"prevalence": census.prevalence.clip(0, 1)}
            census = replace(census, recording={**census.recording, **prevalence})

        def is_futile(rounds: int, log_likelihood: float) -> bool:
            late = delay + rounds + _OTHER_ROUNDS >= self.patience
            return late and self._is_beaten(census.bic(classes, log_likelihood) - _BIC_MARGIN)

        starts = self.starts or _default_starts(census, classes)
        left = self.max_rounds - _OTHER_ROUNDS - delay
        maximum = yield from search(
            census, classes, starts, self.seed, self.tolerance, left, is_futile
        )
        fit = yield from finish(census, replace(maximum, rounds=delay + maximum.rounds))
        self.finished.append(fit)
        return fit

    def _fit_then_one_class(self, rated: Census, classes: int) -> Protocol[LatentClassFit]:
        """Fit `classes` with rates, and then one class with rates if that could be the best.

        One class shows the coordinator the rounded counts of a site that takes a rate. Where the
        classes are real, nobody needs to learn those.
        """
        fit = yield from self._fit(rated, classes)
        delay = fit.rounds - 1
        in_time = delay + _OTHER_ROUNDS < self.max_rounds
        if in_time and not self._is_beaten(rated.bic(1, rated.independence)):
            yield from self._fit(rated, 1, delay)
        return fit

    def _is_beaten(self, bic: float) -> bool:
        return any(fit.bic < bic for fit in self.finished)


def _default_starts(census: Census, classes: int) -> int:
    affordable = int(_CELLS_FOR_ALL_STARTS / (census.most_patterns * classes))
    wanted = _STARTS[min(classes, len(_STARTS)) - 1]
    if census.recording:
        wanted = min(wanted, _MOST_STARTS_WITH_RATES)
    return min(wanted, max(affordable, _FEWEST_STARTS), most_starts(classes * len(census.free)))
