"""Latent classes for a table in this process: the same two parts, with nothing between them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from pandas.api.types import is_list_like

from pasc_omop.errors import InputError
from pasc_omop.methods.latent_classes.coordinator import DEFAULT_CLASSES, coordinate
from pasc_omop.methods.latent_classes.items import Table, infer_items
from pasc_omop.methods.latent_classes.results import LatentClassFit, Selection
from pasc_omop.methods.latent_classes.site import LocalNetwork, SitePatterns
from pasc_omop.methods.network import converse


class FitOptions(TypedDict, total=False):
    """The options that are passed to `coordinate`, which has their defaults."""

    recording_rates: bool
    recorded_together: Sequence[Sequence[Hashable]]
    starts: int | None
    seed: int
    tolerance: float
    max_rounds: int


def fit_latent_classes(
    items: Table,
    classes: int,
    *,
    site: Any = None,
    covariates: Any = None,
    counts: Any = None,
    **options: Unpack[FitOptions],
) -> LatentClassFit:
    """Fit classes that all sites share, with mixing proportions for each (Jing et al. 2024).

    `items` has a row for each patient and a column for each binary or categorical item; answers
    may be missing. `site` names each row's site, `covariates` holds numbers that predict its
    class, and `counts` says how many patients it stands for. With `recording_rates`, a site may
    record a 0/1 item, or a group of `recorded_together`, less than the others, if BIC favours that.
    """
    if isinstance(classes, Iterable):
        raise InputError(
            f"The number of classes is {classes!r}. Give one whole number, or compare several "
            "with select_latent_classes."
        )
    return select_latent_classes(
        items, classes, site=site, covariates=covariates, counts=counts, **options
    ).best


def select_latent_classes(
    items: Table,
    classes: int | Iterable[int] = DEFAULT_CLASSES,
    *,
    site: Any = None,
    covariates: Any = None,
    counts: Any = None,
    **options: Unpack[FitOptions],
) -> Selection:
    """Fit several numbers of classes, as `fit_latent_classes` does one, and compare them."""
    if not (site is None or is_list_like(site)):
        raise InputError(
            f"site is {site!r}. Give each row's site: the column itself, not its name."
        )
    # The caller holds every row, so no count needs hiding.
    sites = SitePatterns(
        items, infer_items(items), counts=counts, site=site, covariates=covariates, least_count=1
    )
    protocol = coordinate(sites.items, classes, covariates=sites.covariates, **options)
    return _with_own_values(converse(protocol, LocalNetwork([sites])), sites)


def _with_own_values(selection: Selection, sites: SitePatterns) -> Selection:
    fits = {}
    for count, fit in selection.fits.items():
        shares, intercepts, rates = sites.own_values(fit.model)
        fits[count] = replace(fit, site_shares=shares, site_intercepts=intercepts, site_rates=rates)
    plain = selection.plain and _with_own_values(selection.plain, sites)
    return replace(selection, fits=fits, plain=plain)
