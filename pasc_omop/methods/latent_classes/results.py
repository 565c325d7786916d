"""What a fit returns. Classes are numbered from 1, from the largest overall share down."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from math import log
from typing import Any

import pandas as pd

from pasc_omop.errors import InputError
from pasc_omop.methods.latent_classes.items import Item, Table, encode
from pasc_omop.methods.latent_classes.model import ClassModel
from pasc_omop.methods.latent_classes.patterns import read_covariates, read_sites


def class_frame(values: Any, index: "pd.Index[Any] | None") -> pd.DataFrame:
    """Label an array that has a column for each class."""
    classes = pd.RangeIndex(1, values.shape[1] + 1, name="class_id")
    return pd.DataFrame(values, index=index, columns=classes)


@dataclass(frozen=True)
class Diagnostics:
    """Reasons to read a fit with care."""

    converged: bool
    identified: bool
    boundary: tuple[tuple[Hashable, Hashable, int], ...]  # item, category, class
    empty_classes: tuple[int, ...]
    duplicate_classes: tuple[tuple[int, int], ...]
    constant_items: tuple[Hashable, ...]
    starts: int

    @property
    def warnings(self) -> tuple[str, ...]:
        """One sentence or two for each finding, fit for a report."""
        pairs = ", ".join(f"{one} and {other}" for one, other in self.duplicate_classes)
        findings = {
            "The fit had not converged at the last round. Allow more rounds, or fit fewer "
            "classes.": not self.converged,
            "The data do not determine every parameter, so some estimates are arbitrary. Fit "
            "fewer classes.": not self.identified,
            f"Item probabilities estimated at 0: {len(self.boundary)}. They have no standard "
            "error, and the other errors take them as known.": self.boundary,
            f"Classes with less than one patient: {', '.join(map(str, self.empty_classes))}. Fit "
            "fewer classes.": self.empty_classes,
            f"Classes that are the same: {pairs}. Fit fewer classes.": self.duplicate_classes,
            "Items with one answer for everybody, which play no part: "
            f"{', '.join(map(str, self.constant_items))}.": self.constant_items,
        }
        return tuple(sentence for sentence, found in findings.items() if found)


@dataclass(frozen=True, eq=False)
class LatentClassFit:
    """A fitted model. Every table but `site_rates` has a column for each class.

    `site_shares`, `site_intercepts` and `site_rates` are empty when the fit came through a network,
    because each site keeps its own: see `SitePatterns.shares`. With recording rates, the items'
    probabilities are those of a site that records everything.
    """

    classes: int
    n_patients: float
    n_parameters: int
    n_rates: int  # the recording rates among them
    choice_penalty: float = field(repr=False)  # what BIC adds for the search among possible rates
    log_likelihood: float
    entropy: float  # 1 when every patient's class is certain, 0 when all are equally likely
    mean_top_posterior: float
    rounds: int
    diagnostics: Diagnostics = field(repr=False)
    items: tuple[Item, ...] = field(repr=False)
    covariates: tuple[Hashable, ...] = field(repr=False)
    model: ClassModel = field(repr=False)
    item_probabilities: pd.DataFrame = field(repr=False)  # by item and category
    item_probabilities_se: pd.DataFrame = field(repr=False)
    class_shares: "pd.Series[float]" = field(repr=False)
    class_shares_se: "pd.Series[float]" = field(repr=False)
    coefficients: pd.DataFrame = field(repr=False)  # log odds against class 1, intercept first
    coefficients_se: pd.DataFrame = field(repr=False)
    site_shares: pd.DataFrame = field(repr=False)
    site_intercepts: pd.DataFrame = field(repr=False)
    site_rates: pd.DataFrame = field(repr=False)  # site by item, 1 where all is recorded

    @property
    def aic(self) -> float:
        return -2 * self.log_likelihood + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        return self.bic_among(self.n_patients)

    def bic_among(self, patients: float) -> float:
        """Return the BIC for another number of patients, such as a rounded one."""
        return -2 * self.log_likelihood + log(patients) * self.n_parameters + self.choice_penalty

    @property
    def converged(self) -> bool:
        return self.diagnostics.converged

    @property
    def prevalence(self) -> pd.DataFrame:
        """P(answer is 1 | class), by item. For other codings, that of the last category."""
        return _last_categories(self.item_probabilities)

    @property
    def prevalence_se(self) -> pd.DataFrame:
        return _last_categories(self.item_probabilities_se)

    def predict(self, items: Table, *, site: Any = None, covariates: Any = None) -> pd.DataFrame:
        """Return P(class | answers) for new patients.

        `site` is one name or a column of them. Where it is None or missing, the network's
        shares stand in for the site's, and everything is taken to be recorded.
        """
        yes, unasked = encode(items, self.items)
        numbers, _ = read_covariates(covariates, items, self.covariates)
        codes, names = read_sites(site, items)
        if site is None:
            codes = codes - 1
        elif unknown := [name for name in names if name not in self.site_intercepts.index]:
            raise InputError(
                f"The fit has no shares for {len(unknown)} of the sites named, such as "
                f"{unknown[0]!r}. Pass None as their site to use the network's shares."
            )
        own = self.site_intercepts, self.site_rates, self.items
        index = items.index if isinstance(items, pd.DataFrame) else None
        return class_frame(self.model.posterior(yes, unasked, numbers, (codes, names), *own), index)


@dataclass(frozen=True, eq=False)
class Selection:
    """Fits with different numbers of classes, and why any that were asked for are absent."""

    fits: Mapping[int, LatentClassFit]
    skipped: Mapping[int, str]
    rounds: int
    #: The fits without recording rates, if BIC preferred those with them.
    plain: "Selection | None" = None

    @property
    def best(self) -> LatentClassFit:
        """The fit with the lowest BIC."""
        return min(self.fits.values(), key=lambda fit: fit.bic)

    @property
    def table(self) -> pd.DataFrame:
        """One row for each number of classes."""
        columns = ["classes", "log_likelihood", "n_parameters", "aic", "bic", "entropy"]
        columns += ["mean_top_posterior", "converged"]
        rows = [[getattr(fit, name) for name in columns] for fit in self.fits.values()]
        return pd.DataFrame(rows, columns=columns).set_index("classes")


def _last_categories(table: pd.DataFrame) -> pd.DataFrame:
    by_item = table.droplevel("category")
    return by_item[~by_item.index.duplicated(keep="last")]
