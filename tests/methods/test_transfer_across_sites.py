"""The random-effects model of the sites, and the bias that pooled negative controls show."""

import numpy as np
import pytest
from scipy.stats import halfcauchy, norm

from pasc_omop.methods.calibration import pool_controls
from pasc_omop.methods.transfer import network_mean, typical_effect

pytestmark = pytest.mark.filterwarnings("error")

ESTIMATES = np.array([0.05, 0.01, 0.03, -0.01, 0.06])
VARIANCES = np.array([0.02, 0.01, 0.015, 0.02, 0.03]) ** 2
IS_TARGET = np.arange(5) == 0


def sampled(scale):
    """Return draws of the mean, the spread and the first site's effect, by importance sampling."""
    rng, size = np.random.default_rng(0), 400_000
    mean, spread = rng.uniform(-0.15, 0.2, size), halfcauchy.rvs(0, scale, size, random_state=rng)
    first = rng.normal(mean, spread)
    others = norm.pdf(ESTIMATES[1:, None], mean, np.sqrt(VARIANCES[1:, None] + spread**2))
    weights = others.prod(axis=0) * norm.pdf(ESTIMATES[0], first, np.sqrt(VARIANCES[0]))
    return np.quantile(
        [mean, spread, first], [0.5, 0.025, 0.975], axis=1, weights=weights, method="inverted_cdf"
    ).T


def test_the_posterior_equals_sampling_from_the_model():
    mean, spread = network_mean(ESTIMATES, VARIANCES)
    expected = sampled(np.sqrt(VARIANCES).mean())
    assert mean == pytest.approx(expected[0], abs=0.001)
    assert spread == pytest.approx(expected[1], rel=0.1, abs=0.001)
    typical = typical_effect(ESTIMATES, VARIANCES, IS_TARGET, np.zeros(()))
    assert typical == pytest.approx(sampled(0.02)[2], abs=0.001)


def test_a_missing_site_is_ignored_and_a_lone_one_has_no_network():
    padded = np.append(ESTIMATES, np.nan), np.append(VARIANCES, np.nan)
    np.testing.assert_allclose(network_mean(*padded), network_mean(ESTIMATES, VARIANCES))
    assert np.isnan(typical_effect(*padded, np.arange(6) == 5, np.zeros(()))).all()
    assert np.isnan(network_mean(padded[0][4:], padded[1][4:])).all()


@pytest.mark.parametrize(("expected", "spread"), [(1, 0), (100, 0), (100, 0.3)])
def test_pooled_controls_give_the_planted_bias_and_spread(expected, spread):
    rng, found = np.random.default_rng(1), []
    for _ in range(400):
        rate = expected * rng.lognormal(0.3 - spread**2 / 2, spread, 33)
        exposed, unexposed = rng.poisson(rate), rng.poisson(8 * expected, 33) / 8
        found.append(pool_controls(exposed, unexposed, np.sqrt(rate + expected / 8)))
    assert np.mean([bias.null.mean for bias in found]) == pytest.approx(0.3, abs=0.03)
    assert np.mean([bias.lower < 0.3 < bias.upper for bias in found]) > 0.93
    if expected > 1:
        assert np.mean([bias.null.sd for bias in found]) == pytest.approx(spread, abs=0.04)


def test_too_few_controls_with_events_are_a_gap():
    bias = pool_controls([1, 2, 3, 4, 0, np.nan], [1] * 6, [1] * 6)
    assert "Fewer than 5" in bias.null.gap
    assert np.isnan([bias.null.mean, bias.lower, bias.upper]).all()
