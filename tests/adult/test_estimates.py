"""The prevalence and the PPV, on counts drawn from a known truth."""

import numpy as np
import pandas as pd
import pytest

from pasc_omop.disclosure import Gate
from pasc_omop.studies.adult import estimates, population
from pasc_omop.studies.adult.estimates import Detection

TRAINED = Detection(people=500, sensitivity=0.7, false_positive_rate=0.15)


def drawn(rng, prevalence=0.2, coded_share=0.4, sensitivity=0.7, people=5000):
    """The ill have more false positives in their history than the others, 15% against 8%."""
    ill = rng.random(people) < prevalence
    coded = ill & (rng.random(people) < coded_share)
    before = rng.random(people) < np.where(ill, 0.15, 0.08)
    after = rng.random(people) < np.where(ill, sensitivity, 0.08)
    table = pd.DataFrame(
        {
            "comparison": name,
            "people": among.sum(),
            "over_threshold": after[among].sum(),
            "historical_people": among.sum(),
            "false_alarms": before[among].sum(),
            "over_in_both": (before & after)[among].sum(),
        }
        for name, among in {"equal_windows": np.ones(people, bool), "coded": coded}.items()
    )
    return population.released_prevalence(Gate(), table)


@pytest.mark.parametrize("prevalence", [0.1, 0.3])
def test_the_prevalence_is_unbiased_and_its_interval_covers(prevalence):
    rng = np.random.default_rng(1)
    found = [estimates.corrected_prevalence(drawn(rng, prevalence), None) for _ in range(150)]
    assert np.mean([each.interval.estimate for each in found]) == pytest.approx(
        prevalence, rel=0.03
    )
    covered = [each.interval.lower <= prevalence <= each.interval.upper for each in found]
    assert np.mean(covered) >= 0.92


def test_a_site_that_hardly_codes_uses_the_training_sites_sensitivity():
    counts = drawn(np.random.default_rng(0), coded_share=0.03, people=10_000)
    found = estimates.corrected_prevalence(counts, TRAINED)
    assert (found.measured_at, found.detection) == ("the training site", TRAINED)
    assert found.interval.lower < 0.2 < found.interval.upper


def test_with_no_sensitivity_from_anywhere_the_prevalence_is_still_a_lower_bound():
    counts = drawn(np.random.default_rng(0), coded_share=0)
    found = estimates.corrected_prevalence(counts, None)
    assert found.measured_at == "nowhere"
    assert counts.rows[0]["corrected"] < found.interval.estimate < 0.2


def test_where_nobody_is_ill_the_interval_starts_at_nothing():
    found = estimates.corrected_prevalence(drawn(np.random.default_rng(0), 0), TRAINED).interval
    assert found.lower == 0 <= found.estimate < 0.02


def test_a_model_that_finds_nothing_gives_no_prevalence():
    counts = drawn(np.random.default_rng(0), sensitivity=0.16)
    assert estimates.corrected_prevalence(counts, TRAINED) is None


def ppv(study_flags, uncoded_flags, historical_flags, prevalence):
    counts = dict.fromkeys(("people", "probable", "probable_uncoded"), 0)
    counts |= {"study_flags": study_flags, "uncoded_flags": uncoded_flags}
    released = population.released_flags(Gate(), counts | {"historical_flags": historical_flags})
    share = estimates.Interval(prevalence, 0, 1)
    return estimates.ppv_uncoded(released, estimates.Prevalence(share, None, "nowhere"))


def test_the_ppvs_limits_are_that_none_and_that_many_of_the_false_flags_have_a_code():
    # Three quarters of 4,400 are false flags. Either all or half of them are among the uncoded.
    found = ppv(11_000, 5500, 4400, 0.25)
    assert found.estimate == pytest.approx((0.4 + 0.7) / 2)
    assert (found.lower, found.upper) == pytest.approx((0.4, 0.7), abs=0.025)


def test_as_many_flags_in_history_as_now_are_all_false():
    assert ppv(440, 440, 440, 0).estimate == 0
    assert ppv(440, 440, 5, 0) is None


def test_a_handful_of_coded_people_is_no_worse_than_none():
    counts = drawn(np.random.default_rng(0), coded_share=0.02)
    assert estimates.detection(counts).people == 22
    assert estimates.corrected_prevalence(counts, None).measured_at == "nowhere"
