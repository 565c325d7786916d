"""Recording rates by site: P(item | class, site) = p(class, item) x rate(site, item)."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp, softmax

from pasc_omop.errors import InputError
from pasc_omop.methods import fit_latent_classes, select_latent_classes
from pasc_omop.methods.latent_classes import (
    LocalNetwork,
    Request,
    SitePatterns,
    converse,
    coordinate,
)
from pasc_omop.methods.latent_classes.arrays import unpack
from pasc_omop.methods.latent_classes.recording import PRIOR_WEIGHT
from pasc_omop.synthetic.mis_c import MIS_C_CLASSES
from tests.methods.test_latent_classes_network import FixedPointNetwork

ITEMS, LABORATORY = list(range(10)), [3, 4, 5, 7]
HALF = dict.fromkeys(LABORATORY, 0.5)
RATES = {"recording_rates": True, "recorded_together": [LABORATORY], "starts": 10}
NINE = (120, 30, 300, 60, 90, 70, 50, 100, 44)


def children(sizes, rates, seed=0, classes=MIS_C_CLASSES):
    """Return the answers, and each child's site, class and a covariate that predicts the class."""
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(len(sizes)), sizes)
    age = rng.integers(5, size=len(site))
    odds = np.log(rng.dirichlet([4] * len(classes), len(sizes)))[site]
    odds[:, -1] += 0.4 * (age - 2)
    kind = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
    recorded = np.ones((len(sizes), len(ITEMS)))
    for place, own in rates.items():
        recorded[place, list(own)] = list(own.values())
    answers = rng.random((len(site), len(ITEMS))) < classes[kind] * recorded[site]
    return pd.DataFrame(answers * 1), pd.DataFrame({"site": site, "kind": kind, "age": age})


def in_planted_order(fit):
    return np.abs(MIS_C_CLASSES[:, None] - fit.prevalence.to_numpy().T).sum(axis=2).argmin(axis=1)


def lower_items(fit):
    rates = fit.site_rates
    return {site: list(row.index[row < 1]) for site, row in rates.iterrows() if (row < 1).any()}


def test_a_site_that_records_less_is_a_class_without_rates_and_none_with_them():
    answers, truth = children([300] * 3, {1: HALF})
    selection = select_latent_classes(answers, range(2, 5), site=truth["site"], **RATES)
    fit = selection.best
    assert (selection.plain.best.classes, fit.classes) == (4, 3)
    assert (lower_items(fit), fit.n_rates) == ({1: LABORATORY}, 1)
    assert fit.site_rates.loc[1, 3] == pytest.approx(0.5, abs=0.07)
    order = in_planted_order(fit)
    true_shares = pd.crosstab(truth["site"], truth["kind"], normalize="index")
    assert_allclose(fit.site_shares.to_numpy()[:, order], true_shares, atol=0.05)
    errors = (fit.prevalence.to_numpy()[:, order] - MIS_C_CLASSES.T) / fit.prevalence_se.to_numpy()[
        :, order
    ]
    assert np.abs(errors).max() < 3.5


@pytest.mark.parametrize("sizes", [NINE, (2000, 2000), (60, 60, 60), (400,)])
def test_sites_that_record_alike_get_the_plain_fit(sizes):
    answers, truth = children(sizes, {})
    plain = select_latent_classes(answers, range(1, 4), site=truth["site"], starts=10)
    selection = select_latent_classes(answers, range(1, 4), site=truth["site"], **RATES)
    assert selection.plain is None
    assert selection.table.equals(plain.table)
    assert selection.best.prevalence_se.equals(plain.best.prevalence_se)
    assert (selection.best.site_rates == 1).all(axis=None)


def test_small_and_large_sites_each_get_their_own_rates():
    answers, truth = children(NINE, {1: HALF, 2: {0: 0, **HALF}, 3: {9: 0.1}})
    fit = fit_latent_classes(answers, 3, site=truth["site"], **RATES)
    assert lower_items(fit) == {1: LABORATORY, 2: [0, *LABORATORY], 3: [9]}
    assert fit.site_rates.loc[2, 0] < 0.01
    assert fit.converged
    assert fit.diagnostics.identified


def test_where_every_site_differs_the_one_that_records_most_sets_the_scale():
    answers, truth = children([1500] * 3, {0: {4: 0.7}, 1: {4: 0.4}})
    fit = fit_latent_classes(answers, 3, site=truth["site"], **RATES)
    assert_allclose(fit.site_rates[4], [0.7, 0.4, 1], atol=0.06)


def test_the_fit_its_errors_and_its_posterior_are_those_of_the_likelihood_written_out():
    answers, truth = children([400] * 3, {1: HALF})
    site, age, yes = truth["site"].to_numpy(), truth["age"].to_numpy(), answers.to_numpy()
    rows = {"site": site, "covariates": truth[["age"]]}
    fit = fit_latent_classes(answers, 3, **rows, **RATES)
    assert lower_items(fit) == {1: LABORATORY}
    lowered = (site == 1)[:, None] & np.isin(ITEMS, LABORATORY)

    def log_joint(values):
        chances, intercepts, slopes, (log_rate,) = np.split(values, [30, 36, 38])
        odds = intercepts.reshape(3, 2)[site] + np.outer(age, slopes)
        prior = softmax(np.column_stack([np.zeros(len(site)), odds]), axis=1)
        recorded = expit(chances).reshape(3, 10) * np.exp(log_rate * lowered)[:, None]
        return np.log(prior * np.where(yes[:, None], recorded, 1 - recorded).prod(axis=2))

    def each_child(values):
        return logsumexp(log_joint(values), axis=1)

    def loss(values):
        return -each_child(values).sum() - PRIOR_WEIGHT * values[-1]

    ours = np.concatenate(
        [
            logit(fit.prevalence.to_numpy().T).ravel(),
            fit.site_intercepts.to_numpy()[:, 1:].ravel(),
            fit.coefficients.loc["age"].to_numpy()[1:],
            [np.log(fit.site_rates.loc[1, 3])],
        ]
    )
    assert fit.n_parameters == len(ours)
    assert fit.log_likelihood == pytest.approx(-loss(ours), abs=1e-6)
    assert minimize(loss, ours, options={"maxiter": 5}).fun > loss(ours) - 1e-4
    assert_allclose(fit.predict(answers, **rows), softmax(log_joint(ours), axis=1), atol=1e-8)

    scores = np.array(
        [(each_child(ours + h) - each_child(ours - h)) / 2e-5 for h in 1e-5 * np.eye(39)]
    )
    covariance = np.linalg.inv(scores @ scores.T)
    errors, chances = np.sqrt(np.diag(covariance)), expit(ours[:30])
    by_delta = errors[:30] * chances * (1 - chances)
    assert_allclose(fit.prevalence_se.to_numpy().T.ravel(), by_delta, rtol=1e-4)
    assert_allclose(fit.coefficients_se.loc["age"].to_numpy()[1:], errors[36:38], rtol=1e-4)

    def shares(values):
        odds = values[30:36].reshape(3, 2)[site] + np.outer(age, values[36:38])
        return softmax(np.column_stack([np.zeros(len(site)), odds]), axis=1).mean(axis=0)

    slope = np.array([(shares(ours + h) - shares(ours - h)) / 2e-5 for h in 1e-5 * np.eye(39)])
    assert_allclose(fit.class_shares_se, np.sqrt(np.diag(slope.T @ covariance @ slope)), rtol=1e-4)


def apart(answers, truth, covariates=()):
    return [
        SitePatterns(answers[here], ITEMS, site=name, covariates=truth.loc[here, list(covariates)])
        for name in truth["site"].unique()
        for here in [truth["site"] == name]
    ]


@pytest.mark.parametrize("covariates", [[], ["age"]])
def test_sums_give_the_pooled_fit_and_hold_no_rate(covariates):
    answers, truth = children([200, 100, 60], {1: {1: 0, **HALF}})
    pooled = fit_latent_classes(
        answers, 3, site=truth["site"], covariates=truth[covariates], **RATES
    )
    network = FixedPointNetwork(apart(answers, truth, covariates))
    fit = converse(coordinate(ITEMS, 3, covariates=covariates, **RATES), network).best
    assert (fit.n_rates, fit.site_rates.empty) == (2, True)
    assert fit.bic == pytest.approx(pooled.bic, abs=1e-4)
    assert_allclose(fit.prevalence, pooled.prevalence, atol=1e-4)
    assert_allclose(fit.prevalence_se, pooled.prevalence_se, atol=1e-4)
    assert_allclose(network.sites[1].rates(fit.model), pooled.site_rates[1:2], atol=1e-4)

    for requests, totals in network.record[1:]:
        if len(requests) == 2 and requests[0].statistic == requests[1].statistic != "summary":
            plain, rated = (request.arrays["parameters"] for request in requests)
            # The same point asked both ways would single out the site that takes a rate.
            assert not (plain[:, None] == rated).all(axis=(2, 3)).any()
            assert totals[0].keys() == totals[1].keys()


def test_the_derivatives_follow_the_rates():
    answers, truth = children([300, 300], {1: {1: 0.2, **HALF}})
    answers = answers.mask(np.random.default_rng(0).random(answers.shape) < 0.05)
    model = fit_latent_classes(
        answers, 3, site=truth["site"], covariates=truth[["age"]], **RATES
    ).model
    site = apart(answers, truth, ["age"])[1]
    assert (site.rates(model) < 1).sum(axis=None).sum() == 5
    point = model.parameters - 0.03
    moves = 1e-4 * np.eye(point.size).reshape(-1, *point.shape)
    points = np.concatenate([[point], point + moves, point - moves])
    arrays = model.arrays() | {
        "parameters": points,
        "shares": np.tile(model.shares, (len(points), 1)),
        "barrier": np.array([1e-8]),
        "slack": np.full(len(points), 1e-10),
    }
    sums = site.answer(Request("", "hessian", arrays))

    def slope(name):
        above, below = np.split(sums[name][1:].reshape(2 * point.size, -1), 2)
        return (above - below) / 2e-4

    assert_allclose(sums["gradient"][0].ravel(), slope("log_likelihood")[:, 0], atol=1e-2)
    assert_allclose(unpack(sums["hessian"][0]), slope("gradient"), atol=0.05, rtol=1e-3)


def classes_asked_with_rates(network):
    asked = [request.arrays for requests, _ in network.record for request in requests]
    return {arrays["shares"].shape[-1] for arrays in asked if "rate_terms" in arrays}


@pytest.mark.parametrize(
    ("sizes", "recorded"),
    [([300] * 3, HALF), ([150, 150, 150, 6], dict.fromkeys(LABORATORY, 0))],
)
def test_one_class_is_found_where_sites_differ_only_in_recording(sizes, recorded):
    one = MIS_C_CLASSES.mean(axis=0, keepdims=True)
    network = FixedPointNetwork(apart(*children(sizes, {1: recorded}, classes=one)))
    selection = converse(coordinate(ITEMS, [1, 2], **RATES), network)
    assert (selection.plain.best.classes, selection.best.classes) == (2, 1)
    assert selection.rounds == len(network.record)
    rates = network.sites[1].rates(selection.best.model)
    assert list(rates.columns[rates.iloc[0] < 1]) == LABORATORY
    assert (
        np.abs(selection.best.prevalence[1] - one[0]) < 4 * selection.best.prevalence_se[1]
    ).all()


def test_one_class_with_rates_shows_no_more_of_a_site_than_its_released_counts():
    one = MIS_C_CLASSES.mean(axis=0, keepdims=True)
    network = FixedPointNetwork(apart(*children([150] * 3, {1: {3: 0.05}}, classes=one)))
    model = converse(coordinate(ITEMS, 1, **RATES), network).best.model
    asked = [
        one for requests, _ in network.record for one in requests if "rate_terms" in one.arrays
    ]
    assert {request.statistic for request in asked} == {"gradient", "hessian", "summary"}

    def shown(size, small, others, **options):
        """Return a site's rates and answers, less the parts that add up to the first totals."""
        counts = np.where(np.equal(ITEMS, 3), small, np.round(14 * one[0]) * 11 + others)
        site = SitePatterns((np.arange(size)[:, None] < counts) * 1, ITEMS, **options)
        known = dict.fromkeys(("class_sizes", "shares", "top_posterior"), size)
        known["log_likelihood"] = site.answer(Request("", "totals", {}))["independence"]
        rates = site.rates(model).to_numpy()[0]
        assert rates[3] < 0.2
        answers = [pair for request in asked for pair in site.answer(request).items()]
        return np.concatenate([rates, *((x - known.get(name, 0)).ravel() for name, x in answers)])

    assert_allclose(shown(150, 1, -4), shown(158, 10, 5), atol=1e-9)
    assert_allclose(shown(150, 1, -4), shown(154, 0, 0), atol=1e-9)
    assert not np.allclose(shown(150, 1, 0, least_count=1), shown(150, 2, 0, least_count=1))
    with pytest.raises(InputError, match="least_count"):
        shown(150, 1, 0, least_count=0)


def test_one_class_with_rates_is_never_asked_about_where_the_classes_are_real():
    network = FixedPointNetwork(apart(*children([150] * 3, {1: HALF})))
    converse(coordinate(ITEMS, [1, 2, 3], **RATES), network)
    assert classes_asked_with_rates(network) == {2, 3}


def test_patience_cuts_short_only_the_models_that_have_lost():
    sites = apart(*children([300] * 3, {}))
    whole = converse(coordinate(ITEMS, [2, 3, 6], starts=10), LocalNetwork(sites))
    network = LocalNetwork(sites)
    cut = converse(coordinate(ITEMS, [2, 3, 6], starts=10, patience=5), network)
    assert network.rounds == cut.rounds < whole.rounds
    assert (cut.best.converged, cut.fits[6].converged) == (True, False)
    assert cut.best.log_likelihood == whole.best.log_likelihood


def test_an_item_with_several_categories_takes_no_rate():
    answers, truth = children([300] * 3, {1: HALF})
    answers.insert(0, "grade", np.array(["a", "b", "c"])[answers.pop(2) + answers.pop(6)])
    fit = fit_latent_classes(answers, 3, site=truth["site"], **RATES)
    assert lower_items(fit) == {1: LABORATORY}
    placed = fit.predict(answers, site=truth["site"]).groupby(truth["site"]).mean()
    assert_allclose(placed, fit.site_shares, atol=1e-5)
    with pytest.raises(InputError, match="names of 0/1 items"):
        fit_latent_classes(answers, 3, recording_rates=True, recorded_together=[["grade", 3]])


@pytest.mark.parametrize(
    "wrong",
    [
        {"rate_terms": np.full((1, 10), 0.5)},
        {"rate_terms": np.ones((1, 9))},
        {"rate_terms": np.ones((31, 10))},
        {"rate_cost": np.zeros(1)},
        {"rate_cost": None},
    ],
)
def test_a_site_refuses_rates_that_make_no_sense(wrong):
    answers, truth = children([100, 100], {1: {0: 0}})
    model = fit_latent_classes(answers, 2, site=truth["site"], **RATES).model
    with pytest.raises(InputError, match="The model"):
        apart(answers, truth)[0].posterior(replace(model, **wrong))
