"""Sites that exchange only sums reach the pooled fit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, logit

from pasc_omop.errors import InputError
from pasc_omop.methods import fit_latent_classes, select_latent_classes
from pasc_omop.methods.latent_classes import (
    ClassModel,
    Item,
    LocalNetwork,
    Request,
    SitePatterns,
    converse,
    coordinate,
    patterns,
    together,
)
from pasc_omop.methods.latent_classes.arrays import unpack

DATA = Path(__file__).parent / "data"
ITEMS = [f"y{number}" for number in range(1, 11)]
PATIENTS = pd.read_csv(DATA / "multisite.csv")
WITH_COVARIATES = pd.read_csv(DATA / "multisite_covariates.csv")


def hospitals(patients=PATIENTS, items=ITEMS, covariates=(), cohort=""):
    """Give each site only its own distinct rows and their counts."""
    sites = []
    for name, rows in patients.groupby("site"):
        table = rows.value_counts([*items, *covariates]).reset_index()
        columns = {"counts": table["count"], "covariates": table[list(covariates)]}
        sites.append(SitePatterns(table, items, site=name, cohort=cohort, **columns))
    return sites


class FixedPointNetwork:
    """Adds whole numbers modulo 2^64, as masked sums do, and keeps a record."""

    def __init__(self, sites):
        self.sites, self.record = sites, []

    def ask(self, requests):
        totals = []
        for request in requests:
            answers = [site.answer(request) for site in self.sites]
            totals.append(
                {
                    name: sum(np.rint(one[name] * 2**24).astype(np.int64) for one in answers)
                    / 2**24
                    for name in answers[0]
                }
            )
        self.record.append((requests, totals))
        return totals


@pytest.mark.parametrize("network", [LocalNetwork, FixedPointNetwork])
@pytest.mark.parametrize(
    ("patients", "covariates"), [(PATIENTS, []), (WITH_COVARIATES, ["x1", "x2"])]
)
def test_sums_give_the_pooled_fit(network, patients, covariates):
    rows = {"site": patients["site"], "covariates": patients[covariates]}
    pooled = fit_latent_classes(patients[ITEMS], 3, **rows)
    sites = hospitals(patients, covariates=covariates)
    fit = converse(coordinate(ITEMS, 3, covariates=covariates), network(sites)).best

    assert fit.log_likelihood == pytest.approx(pooled.log_likelihood, rel=1e-9)
    assert fit.entropy == pytest.approx(pooled.entropy, abs=1e-5)
    for field in ("item_probabilities", "class_shares", "coefficients"):
        for name in (field, f"{field}_se"):
            assert_allclose(getattr(fit, name), getattr(pooled, name), atol=1e-5)
    assert fit.site_shares.empty
    shares = pd.concat(site.shares(fit.model) for site in sites)
    pd.testing.assert_frame_equal(shares, pooled.site_shares, atol=1e-5)


def test_a_site_places_its_own_rows_from_plain_arrays():
    fit = fit_latent_classes(PATIENTS[ITEMS], 3, site=PATIENTS["site"])
    model = ClassModel(**{name: array.tolist() for name, array in fit.model.arrays().items()})
    rows = PATIENTS[PATIENTS["site"] == 3].sample(frac=1, random_state=0)
    posterior = SitePatterns(rows, ITEMS).posterior(model)
    pd.testing.assert_frame_equal(posterior, fit.predict(rows, site=3), atol=1e-6)


def largest_round(network):
    """Return the most bytes that went either way in one round."""
    return max(
        sum(array.nbytes for arrays in message for array in arrays.values())
        for requests, totals in network.record
        for message in ([request.arrays for request in requests], totals)
    )


def test_rounds_and_messages_stay_within_their_budgets():
    network = FixedPointNetwork(hospitals())
    selection = converse(coordinate(ITEMS), network)
    pooled = select_latent_classes(PATIENTS[ITEMS], site=PATIENTS["site"])

    assert_allclose(selection.table["bic"], pooled.table["bic"], rtol=1e-6)
    assert selection.rounds == len(network.record) <= 38
    assert selection.fits[3].rounds <= 18
    assert largest_round(network) < 8e6


def test_a_wide_model_converges_in_twelve_rounds():
    rng = np.random.default_rng(0)
    prevalence = expit(logit(0.3 / np.arange(2, 201) ** 0.8) + rng.normal(0, 1, (4, 199)))
    tables = []
    for shares in rng.dirichlet(np.full(4, 4.0), 4):
        member = rng.choice(4, 10_000, p=shares)
        tables.append(sparse.csr_array(rng.random((10_000, 199)) < prevalence[member]))
    sites = [SitePatterns(table, range(199)) for table in tables]
    network = FixedPointNetwork(sites)
    hurried = coordinate(range(199), 4, starts=10, tolerance=1, max_rounds=12)
    fit = converse(hurried, network).best
    unhurried = converse(coordinate(range(199), 4, starts=10, seed=1), LocalNetwork(sites)).best

    assert fit.converged
    assert fit.rounds == len(network.record)
    # The tolerance bounds only the next step's gain. Five is little for some 800 parameters.
    assert fit.log_likelihood == pytest.approx(unhurried.log_likelihood, abs=5)
    assert largest_round(network) < 8e6


def test_either_side_can_start_again_from_the_record():
    network = FixedPointNetwork(hospitals())
    converse(coordinate(ITEMS, [2, 3]), network)

    coordinator, totals = coordinate(ITEMS, [2, 3]), None
    for recorded, answered in network.record:
        for request, first in zip(coordinator.send(totals), recorded, strict=True):
            np.testing.assert_equal(request.arrays, first.arrays)
        totals = answered
    requests, answered = network.record[-3]
    np.testing.assert_equal(FixedPointNetwork(hospitals()).ask(requests), answered)


def test_two_cohorts_share_their_rounds():
    network = LocalNetwork(hospitals(cohort="ten") + hospitals(items=ITEMS[2:], cohort="eight"))
    both = [coordinate(ITEMS, 3, cohort="ten"), coordinate(ITEMS[2:], 2, cohort="eight")]
    ten, eight = converse(together(both), network)
    alone = fit_latent_classes(PATIENTS[ITEMS[2:]], 2, site=PATIENTS["site"])
    assert network.rounds == max(ten.rounds, eight.rounds)
    assert eight.best.log_likelihood == pytest.approx(alone.log_likelihood)


def test_a_site_without_patients_changes_nothing():
    empty = SitePatterns(pd.DataFrame(columns=ITEMS), ITEMS, counts=[], site="empty")
    without = converse(coordinate(ITEMS, 3), LocalNetwork(hospitals())).best
    fit = converse(coordinate(ITEMS, 3), LocalNetwork([empty, *hospitals()])).best
    assert (fit.bic, fit.n_parameters) == (without.bic, without.n_parameters)
    assert empty.shares(fit.model).shape == empty.posterior(fit.model).shape == (0, 3)
    with pytest.raises(InputError, match="No site has a patient"):
        converse(coordinate(ITEMS, 3), LocalNetwork([empty]))


def test_a_category_that_nobody_chose_is_not_a_parameter():
    items = [Item("y1", (0, 9, 1)), *ITEMS[1:]]
    site = SitePatterns(PATIENTS, items, site=PATIENTS["site"])
    fit = converse(coordinate(items, 2), LocalNetwork([site])).best
    plain = fit_latent_classes(PATIENTS[ITEMS], 2, site=PATIENTS["site"])
    assert fit.bic == pytest.approx(plain.bic)
    assert fit.diagnostics.warnings == ()


def search_request(parameters, covariates, statistic="hessian"):
    starts, classes, _ = parameters.shape
    arrays = {
        "parameters": parameters,
        "shares": np.full((starts, classes), 1 / classes),
        "centre": np.zeros(covariates),
        "scale": np.ones(covariates),
        "barrier": np.array([0.01]),
        "slack": np.full(starts, 1e-11),
    }
    return Request("", statistic, arrays)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_array.toarray])
@pytest.mark.parametrize(("covariates", "missing"), [([], 0), ([], 0.1), (["x1", "x2"], 0.1)])
def test_derivatives_match_finite_differences(covariates, missing, form, monkeypatch):
    monkeypatch.setattr(patterns, "_fastest_form", form)
    rng = np.random.default_rng(1)
    answers = WITH_COVARIATES[ITEMS[:5]].mask(rng.random((1500, 5)) < missing)
    rows = {"site": WITH_COVARIATES["site"], "covariates": WITH_COVARIATES[covariates]}
    site = SitePatterns(answers, ITEMS[:5], **rows)
    point = rng.uniform(0.4, 1.1, (3, 5 + len(covariates)))
    nudges = 1e-5 * np.eye(point.size).reshape(-1, *point.shape)
    here, up, down = (
        site.answer(search_request(points, len(covariates)))
        for points in (point[None], point + nudges, point - nudges)
    )
    slope = {name: (up[name] - down[name]) / 2e-5 for name in up}
    value_slope = slope["log_likelihood"] + 0.01 * slope["log_shares"]
    assert_allclose(here["gradient"].ravel(), value_slope, atol=1e-3)
    assert_allclose(unpack(here["hessian"][0]), slope["gradient"].reshape(point.size, -1), atol=0.1)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (Request("", "rows", {}), "not one of"),
        (Request("", "gradient", {}), "not made for this site"),
        (search_request(np.ones((1, 2, 9)), 0), "not made for this site"),
        (search_request(np.full((1, 2, 10), np.nan), 0), "impossible numbers"),
        (search_request(np.ones((100, 15, 10)), 0), "too large"),
        (search_request(np.ones((5000, 2, 10)), 0, "gradient"), "too large"),
    ],
)
def test_a_site_refuses_a_request_that_does_not_fit(asked, message):
    with pytest.raises(InputError, match=message):
        SitePatterns(PATIENTS, ITEMS).answer(asked)


def test_everyone_must_hold_the_same_items():
    with pytest.raises(InputError, match="sites differ"):
        LocalNetwork([SitePatterns(PATIENTS, ITEMS), SitePatterns(PATIENTS, ITEMS[::-1])])
    with pytest.raises(InputError, match="other items"):
        converse(coordinate(ITEMS[1:], 2), LocalNetwork(hospitals()))
    with pytest.raises(InputError, match="No site holds"):
        converse(coordinate(ITEMS, 2, cohort="other"), LocalNetwork(hospitals()))


def test_the_totals_are_the_pooled_counts():
    (totals,) = LocalNetwork(hospitals()).ask([Request("", "totals", {})])
    assert_array_equal(totals["yes"], PATIENTS[ITEMS].sum())
    assert (totals["patients"], totals["sites"]) == (864, 9)
