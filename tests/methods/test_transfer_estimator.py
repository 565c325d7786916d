"""The default estimator on pooled rows: its laws, its gaps and its refusals."""

from dataclasses import astuple
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from pasc_omop.errors import InputError
from pasc_omop.methods import transfer_effect
from pasc_omop.methods.transfer import borrowing

pytestmark = pytest.mark.filterwarnings("error")


def simulate(size=2000, effects=(0.1, 0.1, 0.1, 0.1), seed=0):
    """Exposure adds `effects` to the risk, and `sick` confounds it."""
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(len(effects)), size)
    sick = rng.random(len(site)) < 0.3 + 0.1 * site
    exposed = rng.random(len(site)) < expit(-1.5 + 2 * sick)
    risk = 0.1 + 0.3 * sick + np.array(effects)[site] * exposed
    return pd.DataFrame(
        {
            "site": np.array(list("ABCD"))[site],
            "exposed": exposed,
            "outcome": rng.random(len(site)) < risk,
            "sick": sick,
            "age": rng.normal(10 + site, 4),
            "place": rng.choice(["clinic", "emergency", "ward"], len(site)),
        }
    )


def estimate(patients, **options):
    return transfer_effect(
        patients, **{"target": "A", "covariates": ["sick", "age", "place"], **options}
    )


def assert_sensible(effect):
    difference, ratio = effect.risk_difference, effect.risk_ratio
    assert -1 <= difference.lower < difference.estimate < difference.upper <= 1
    assert 1e-4 < ratio.lower < ratio.estimate < ratio.upper < 1e4
    assert effect.gap == ""


def test_a_confounded_effect_is_recovered():
    patients = simulate(size=10_000)
    crude = patients[patients.site == "A"].groupby("exposed").outcome.mean().diff().iloc[1]
    result = estimate(patients)
    assert crude > 0.2
    for effect in result.transfer, result.target_only:
        assert_sensible(effect)
        assert effect.risk_difference.lower < 0.1 < effect.risk_difference.upper < 0.14
        assert effect.risk_ratio.lower < 0.29 / 0.19 < effect.risk_ratio.upper
        assert (effect.risk_unexposed, effect.risk_exposed) == pytest.approx((0.19, 0.29), abs=0.02)
    balance = result.diagnostics.balance.query("covariate == 'sick'")
    assert balance.before.min() > 0.8
    assert balance.after.abs().max() < 0.03


def test_sources_are_standardised_to_the_target():
    patients = simulate(size=20_000)
    risk = 0.1 + 0.6 * (patients.sick & patients.exposed)
    patients["outcome"] = np.random.default_rng(1).random(len(patients)) < risk
    found = estimate(patients).sources.query("source == 'D'").set_index("stage").risk_difference
    assert (found["raw"], found["standardised"]) == pytest.approx((0.36, 0.18), abs=0.02)


def test_the_frames_agree_with_the_answer():
    result = estimate(simulate(effects=(0.5, 0.1, 0.1, 0.1)), target="B")
    weights = result.weights.set_index("source")
    stages = {name: rows.set_index("source") for name, rows in result.sources.groupby("stage")}
    answer = result.transfer
    assert weights.weight["A"] < 0.02 < weights.weight["C"]
    assert weights.weight @ stages["standardised"].risk_difference == pytest.approx(
        answer.risk_difference.estimate, abs=1e-6
    )
    ratios = 1 + stages["standardised"].risk_difference / answer.risk_unexposed
    assert weights.ratio_weight @ ratios == pytest.approx(answer.risk_ratio.estimate, abs=1e-5)
    in_turn = stages["cumulative"].sort_values("step")
    assert list(in_turn.index) == list("BACD")
    for row, effect in (in_turn.iloc[0], result.target_only), (in_turn.iloc[-1], answer):
        found = row.risk_difference, row.lower, row.upper
        assert found == pytest.approx(astuple(effect.risk_difference))


def test_the_grid_equals_the_sum_over_all_labellings():
    estimates, variances = np.array([0, 1.2, -0.4, 6, 2]), np.array([1, 0.01, 2, 0.5, 30])
    total = mean = square = 0
    pooled = 1 / np.sum(1 / (variances[1:] + borrowing.SPREAD_EXCHANGEABLE**2))
    near = np.append(
        np.sqrt(borrowing.LEAST_MISS_VARIANCE - pooled), [borrowing.SPREAD_EXCHANGEABLE] * 4
    )
    prior = np.append(borrowing.TARGET_PRIOR_EXCHANGEABLE, [borrowing.PRIOR_EXCHANGEABLE] * 4)
    for labels in map(np.array, product([True, False], repeat=5)):
        spread = np.where(labels, near, borrowing.SPREAD_NOT_EXCHANGEABLE)
        precision = 1 / (variances + spread**2)
        centre = precision @ estimates / precision.sum()
        chance = np.where(labels, prior, 1 - prior).prod()
        chance *= np.sqrt(precision.prod() / precision.sum())
        chance *= np.exp(-precision @ (estimates - centre) ** 2 / 2)
        pull = precision[0] * labels[0]
        total += chance
        mean += chance * pull * centre
        square += chance * (1 - pull + pull**2 * (1 / precision.sum() + centre**2))
    found = borrowing.borrow(estimates[:1], variances[:1], estimates[None, 1:], variances[None, 1:])
    assert found.estimate[0] == pytest.approx(mean / total, abs=1e-7)
    assert found.variance_share[0] == pytest.approx(square / total - (mean / total) ** 2, abs=1e-7)


@pytest.mark.parametrize("sources", [1, 7, 30])
@pytest.mark.parametrize("variance", [1e-4, 1, 100])
def test_the_target_keeps_its_share_however_precise_the_sources(sources, variance):
    given = np.zeros(1), np.ones(1), np.full((1, sources), 0.5), np.full((1, sources), variance)
    lent = borrowing.source_weights(*given).sum()
    assert 0 < lent < 1 / (1 + borrowing.LEAST_MISS_VARIANCE)
    assert borrowing.borrow(*given).estimate[0] == pytest.approx(0.5 * lent, abs=1e-6)


def test_a_far_network_is_not_borrowed_from():
    result = estimate(simulate(effects=(0, 0.5, 0.5, 0.5)))
    assert astuple(result.transfer.risk_difference) == pytest.approx(
        astuple(result.target_only.risk_difference), abs=1e-4
    )


def test_units_and_row_order_do_not_matter():
    patients = simulate()
    changed = patients.assign(age=patients.age * 1e6 + 1e9).sample(frac=1, random_state=0)
    assert astuple(estimate(changed).transfer.risk_difference) == pytest.approx(
        astuple(estimate(patients).transfer.risk_difference)
    )


def test_a_single_site_is_its_own_answer():
    result = estimate(simulate(effects=(0.1,)))
    assert_sensible(result.transfer)
    assert result.transfer == result.target_only
    assert result.weights.weight.tolist() == [1]


def test_without_covariates_the_target_alone_is_the_crude_comparison():
    patients = simulate()
    risks = patients[patients.site == "A"].groupby("exposed").outcome.mean()
    alone = estimate(patients, covariates=[]).target_only
    assert (alone.risk_unexposed, alone.risk_exposed) == pytest.approx(tuple(risks))


@pytest.mark.parametrize("arm", [True, False])
@pytest.mark.parametrize("sites", ["A", "ABCD"])
def test_no_events_in_an_arm_gives_a_wide_interval(arm, sites):
    patients = simulate(size=200)
    patients.loc[patients.site.isin(list(sites)) & (patients.exposed == arm), "outcome"] = False
    result = estimate(patients)
    for effect in result.transfer, result.target_only:
        assert_sensible(effect)
        assert effect.risk_difference.upper - effect.risk_difference.lower > 0.08
        assert effect.risk_ratio.upper / effect.risk_ratio.lower > 20


@pytest.mark.parametrize("outcome", [0, 1])
def test_a_constant_outcome_has_a_difference_near_zero(outcome):
    effect = estimate(simulate(size=200).assign(outcome=outcome)).transfer
    assert -0.1 < effect.risk_difference.lower < -0.005
    assert 0.1 > effect.risk_difference.upper > 0.005
    assert np.isnan(effect.risk_ratio.estimate) == ("no events" in effect.gap) == (outcome == 0)


@pytest.mark.parametrize("site", ["A", "B"])
@pytest.mark.parametrize("level", ["clinic", "ward"])
def test_a_site_may_lack_a_level(site, level):
    patients = simulate()
    dropped = (patients.place == level) & ((patients.site == site) | (patients.age > 10))
    result = estimate(patients[~dropped])
    assert_sensible(result.transfer)
    assert result.transfer.risk_difference.estimate == pytest.approx(0.1, abs=0.05)
    assert (result.weights.gap == "").all()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda rows: rows.assign(exposed=rows.sick), "do not overlap"),
        (lambda rows: rows.assign(exposed=rows.age > 11), "do not overlap"),
        (lambda rows: rows.assign(exposed=rows.exposed & rows.sick), "do not overlap"),
        (lambda rows: rows.assign(exposed=False), "too few exposed"),
        (lambda rows: rows.head(1), "too few exposed"),
    ],
)
def test_one_sites_gap_does_not_stop_the_rest(change, reason):
    patients = simulate()
    patients = pd.concat([patients.query("site != 'B'"), change(patients.query("site == 'B'"))])
    as_source, as_target = estimate(patients), estimate(patients, target="B")
    assert_sensible(as_source.transfer)
    row = as_source.weights.set_index("source").loc["B"]
    assert row.weight == 0
    assert reason in row.gap
    for effect in as_target.transfer, as_target.target_only:
        assert reason in effect.gap
        assert np.isnan(astuple(effect.risk_difference) + astuple(effect.risk_ratio)).all()


@pytest.mark.parametrize("shift", [40, 1e6])
def test_a_source_without_patients_like_the_targets_is_left_out(shift):
    patients = simulate()
    patients.loc[patients.site == "B", "age"] += shift
    result = estimate(patients)
    assert_sensible(result.transfer)
    assert "overlap the target's" in result.weights.set_index("source").gap["B"]


def test_tiny_networks_never_crash_or_give_an_absurd_interval():
    answered = 0
    for seed in range(60):
        patients = simulate(size=12 + seed, seed=seed)
        patients["outcome"] &= patients.age > seed % 20
        result = estimate(patients)
        for effect in result.transfer, result.target_only:
            if not effect.gap:
                assert_sensible(effect)
                answered += 1
    assert answered > 40


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"target": "Z"}, "No patient is at the target"),
        ({}, {"covariates": ["height"]}, "absent"),
        ({}, {"covariates": "age"}, "list of names"),
        ({}, {"covariates": ["exposed"]}, "Remove it"),
        ({}, {"least_count": 0}, "whole number"),
        ({}, {"least_events": 1.5}, "least_events is 1.5"),
        ({"age": np.nan}, {}, "missing"),
        ({"age": np.inf}, {}, "infinite"),
        ({"outcome": 2}, {}, "other than 0 and 1"),
        ({"place": lambda rows: rows.index.astype(str)}, {}, "levels"),
    ],
)
def test_bad_patients_are_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        estimate(simulate(size=50).assign(**change), **options)
