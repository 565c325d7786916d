"""What the coordinator learns in the first round, and which models those data can support."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import log, prod

import numpy as np

from pasc_omop.errors import InputError
from pasc_omop.methods.arrays import Flags, Floats
from pasc_omop.methods.latent_classes.items import Item, question_slices
from pasc_omop.methods.network import Arrays, Protocol, Request

# Totals that crossed a network in fixed point are not exact, so "nobody" is less than this.
_NOBODY = 1e-4


@dataclass(frozen=True, eq=False)
class Census:
    """The network's totals for one cohort."""

    cohort: str
    items: tuple[Item, ...]
    covariates: tuple[Hashable, ...]
    patients: float
    sites: int  # those with patients
    independence: float  # the log-likelihood without classes, if each site had its own prevalences
    yes: Floats  # by question
    asked: Floats
    centre: Floats  # by covariate
    scale: Floats
    #: What every request adds so that the sites take recording rates. Empty for the plain model.
    recording: Arrays = field(default_factory=dict)

    @cached_property
    def varies(self) -> Flags:
        """Mark the questions that got both answers. The others have nothing to estimate."""
        return (self.yes > _NOBODY) & (self.asked - self.yes > _NOBODY)

    @cached_property
    def free(self) -> Flags:
        """Mark which of a class's parameters are estimated."""
        return np.concatenate([self.varies, np.ones(len(self.covariates), dtype=bool)])

    @property
    def prevalence(self) -> Floats:
        rate = self.yes / np.maximum(self.asked, _NOBODY)
        return np.where(self.varies, rate, self.yes > _NOBODY)

    @cached_property
    def answers_seen(self) -> list[int]:
        """Count, for each item, the categories that occur."""
        return [1 + int(self.varies[part].sum()) for part in question_slices(self.items)]

    @property
    def most_patterns(self) -> float:
        """Bound the number of distinct rows at all sites, which they are not asked to reveal."""
        if self.covariates:
            return self.patients
        return min(self.patients, self.sites * prod(self.answers_seen))

    def n_parameters(self, classes: int) -> int:
        return classes * int(self.varies.sum()) + (self.sites + len(self.covariates)) * (
            classes - 1
        )

    @property
    def choice_penalty(self) -> float:
        """What each recording rate adds to BIC for having been picked from many (extended BIC)."""
        return 2 * log(self.sites * len(self.recording["rate_terms"])) if self.recording else 0

    def with_rates(self, groups: Sequence[Sequence[Hashable]]) -> "Census | None":
        """Let each site take a rate for any 0/1 item or group, if there are sites to compare."""
        singles = [[item.name] for item in self.items if item.categories == (0, 1)]
        names = [item.name for item in self.items for _ in range(item.n_questions)]
        terms = np.array([[name in term for name in names] for term in (*singles, *groups)], bool)
        terms = np.unique(terms.reshape(-1, len(names)) & self.varies, axis=0)
        terms = terms[terms.any(axis=1)].astype(float)
        if self.sites < 2 or not len(terms):
            return None
        census = replace(self, recording={"rate_terms": terms})
        cost = np.array([log(self.patients) + census.choice_penalty]) / 2
        return replace(self, recording={**census.recording, "rate_cost": cost})

    def bic(self, classes: int, log_likelihood: float) -> float:
        """Return the BIC of a point of the search, whose log-likelihood bears its rates' cost."""
        return -2 * log_likelihood + log(self.patients) * self.n_parameters(classes)

    def objection(self, classes: int) -> str | None:
        """Say why these data cannot support so many classes, if counting alone shows it."""
        if classes > self.patients + _NOBODY:
            return f"{classes} classes are more than there are patients."
        # Each site, and at best each covariate, adds one table of pattern frequencies.
        frequencies = (self.sites + len(self.covariates)) * (prod(self.answers_seen) - 1)
        if self.n_parameters(classes) > frequencies:
            return (
                f"{classes} classes need {self.n_parameters(classes)} parameters, but the items "
                f"that vary can determine at most {frequencies}."
            )
        return None


def take_census(
    cohort: str, items: tuple[Item, ...], covariates: tuple[Hashable, ...]
) -> Protocol[Census]:
    """Spend one round on the totals, and refuse data that no model can use."""
    (totals,) = yield [Request(cohort, "totals", {})]
    parts = question_slices(items)
    if (len(totals["yes"]), len(totals["covariate_sums"])) != (parts[-1].stop, len(covariates)):
        raise InputError(
            "The sites have other items or covariates than the coordinator. Give all the same."
        )
    patients = round(float(totals["patients"][0]), 4)
    if patients < _NOBODY:
        raise InputError("No site has a patient with an answer. Check the cohort and the items.")
    asked = totals["asked"]
    if unanswered := [
        item.name for item, part in zip(items, parts, strict=True) if asked[part.start] < _NOBODY
    ]:
        raise InputError(f"The items {unanswered} are missing for every patient. Leave them out.")
    return Census(
        cohort=cohort,
        items=items,
        covariates=covariates,
        patients=patients,
        sites=round(totals["sites"][0]),
        independence=float(totals["independence"][0]),
        yes=totals["yes"],
        asked=asked,
        centre=totals["covariate_sums"] / patients,
        scale=_covariate_scale(totals["covariate_scatter"] / patients, covariates),
    )


def _covariate_scale(covariance: Floats, names: tuple[Hashable, ...]) -> Floats:
    """Return the deviations within sites, if every slope can be told from the rest."""
    scale: Floats = np.sqrt(np.maximum(np.diag(covariance), 0))
    for end, name in enumerate(names, start=1):
        if scale[end - 1] == 0:
            raise InputError(
                f"Covariate {name!r} is constant within every site, so the sites' own shares "
                "already account for it. Leave it out."
            )
        correlation = covariance[:end, :end] / np.outer(scale[:end], scale[:end])
        if np.linalg.eigvalsh(correlation)[0] < 1e-8:
            raise InputError(
                f"Covariate {name!r} follows from the sites and the covariates before it. Leave "
                "it out, or drop one level of a set of 0/1 columns."
            )
    return scale
