"""The adult study's headlines at simulated hospitals. benchmarks/validity has many more seeds."""

from dataclasses import replace

import pytest

import pasc_omop
from pasc_omop import Settings
from pasc_omop.phenotyping.model_folder import load_model
from pasc_omop.studies.adult.model import AdultManifest
from tests.support import adult_truth as truth
from tests.support import sites
from tests.support.adult_truth import scores_and_truth

PERSONS = 12_000
NEW_CODE = "Code that came into use (synthetic)"


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Two hospitals that were never scored, the first's model, and the first after training."""
    folder = tmp_path_factory.mktemp("network")
    hospitals = pasc_omop.synth(folder, sites=2, persons=PERSONS, seed=20)
    trained = copied(hospitals[0], folder)
    result = pasc_omop.adult_train(trained.db, model=folder / "model")
    return hospitals, folder / "model", trained, result


def copied(hospital, folder, *then):
    return replace(hospital, db=sites.install(hospital.db, folder, then=then).db)


def test_the_headlines_are_near_the_truth_and_quiet_years_add_no_flags(network, tmp_path):
    hospitals, model, *_ = network
    now, later = copied(hospitals[1], tmp_path), copied(hospitals[1], tmp_path, truth.QUIET_YEARS)
    summary = pasc_omop.adult_score(now.db, model=model).summary
    assert 0.75 < summary["corrected_prevalence"] / truth.true_prevalence(now) < 1
    ppv, sensitivity = truth.among_the_uncoded(now)
    assert summary["ppv_uncoded"] == pytest.approx(ppv, abs=0.1)

    cohort = set(scores_and_truth(now)["person_id"])
    pasc_omop.adult_score(later.db, model=model)
    assert len(truth.flagged(later) & cohort) < 1.03 * len(truth.flagged(now))
    paper = Settings.parse({"adult": {"flag": "highest_score"}})
    for hospital in (now, later):
        pasc_omop.adult_score(hospital.db, model=model, settings=paper)
    assert len(truth.flagged(later) & cohort) > 1.1 * len(truth.flagged(now))
    papers_ppv, papers_sensitivity = truth.among_the_uncoded(now)
    assert papers_ppv < 0.5 < 0.6 < ppv
    assert sensitivity > 0.75 * papers_sensitivity


def test_a_later_night_at_the_training_site_gives_the_held_out_scores(network, tmp_path):
    hospitals, model, trained, _ = network
    held_out, later = scores_and_truth(trained), copied(trained, tmp_path)
    assert pasc_omop.adult_score(later.db, model=model).summary["cautions"] == []
    columns = ["person_id", "max_score", "probable"]
    assert sites.rows(scores_and_truth(later), *columns) == sites.rows(held_out, *columns)

    # The same people, without the results schema that holds the fold models.
    fresh = copied(hospitals[0], tmp_path)
    assert "fold models" in " ".join(
        pasc_omop.adult_score(fresh.db, model=model).summary["cautions"]
    )
    assert truth.flagged(fresh) != truth.flagged(later)


def test_a_code_that_comes_into_use_is_no_feature_and_moves_nothing(network, tmp_path):
    (hospital,) = pasc_omop.synth(tmp_path, sites=1, persons=PERSONS, seed=20, scenarios="new_code")
    result = pasc_omop.adult_train(hospital.db, model=tmp_path / "model", out=tmp_path / "out")
    usual = network[3].summary["corrected_prevalence"]
    assert result.summary["corrected_prevalence"] == pytest.approx(usual, abs=0.01)
    assert NEW_CODE in result.report.read_text()
    names = {
        f.concept_name for f in load_model(tmp_path / "model", AdultManifest).manifest.features
    }
    assert NEW_CODE not in names
    assert "Loss of sense of smell" in names


def test_where_nobody_is_ill_the_estimates_say_so(network, tmp_path):
    (hospital,) = pasc_omop.synth(
        tmp_path, sites=1, persons=PERSONS, seed=21, scenarios="no_long_covid"
    )
    truth.execute(hospital, truth.without_codes())
    summary = pasc_omop.adult_score(hospital.db, model=network[1]).summary
    assert summary["corrected_prevalence_interval"][0] == summary["ppv_uncoded_interval"][0] == 0


EARLY = {
    "condition_occurrence": "condition_start_date",
    "observation": "observation_date",
    "visit_occurrence": "visit_start_date",
}
THIN_HISTORIES = {
    "a few people's, and empty": [
        *(f"DELETE FROM {table} WHERE {date} < '2020-01-01'" for table, date in EARLY.items()),
        "UPDATE observation_period SET observation_period_start_date = '2020-01-01' "
        "WHERE observation_period_start_date < '2020-01-01' AND person_id % 30 <> 0",
    ],
    "a converted problem list": [
        f"DELETE FROM {table} WHERE {date} < '2020-01-01'"
        + (" AND condition_concept_id NOT IN (320128, 432867, 201826, 433736)" if n == 0 else "")
        for n, (table, date) in enumerate(EARLY.items())
    ],
}


@pytest.mark.parametrize("history", THIN_HISTORIES)
def test_a_thin_history_neither_flags_everyone_nor_takes_the_symptoms_away(
    hospitals, trained, tmp_path, history
):
    hospital = copied(hospitals[0], tmp_path, *THIN_HISTORIES[history])
    result = pasc_omop.adult_train(hospital.db, model=tmp_path / "model")
    assert result.probable < 1.5 * trained[1].probable
    assert result.summary["auroc_person"] == pytest.approx(
        trained[1].summary["auroc_person"], abs=0.03
    )
    assert "not used as controls" in " ".join(result.summary["cautions"])


def test_a_diagnosis_that_is_copied_for_months_moves_no_estimate(hospitals, model, tmp_path):
    monthly = (
        "INSERT INTO condition_occurrence SELECT event.* REPLACE "
        "(condition_start_date + 30 * month::INT AS condition_start_date) "
        "FROM condition_occurrence AS event, RANGE(1, 7) AS months (month) "
        "WHERE condition_source_value = 'U07.1' AND condition_start_date < '2022-12-01'"
    )
    clean, repeated = (
        pasc_omop.adult_score(copied(hospitals[0], tmp_path, *then).db, model=model).summary
        for then in ([], [monthly])
    )
    assert repeated["ppv_uncoded"] == pytest.approx(clean["ppv_uncoded"], abs=0.05)
    assert repeated["corrected_prevalence"] == pytest.approx(
        clean["corrected_prevalence"], abs=0.02
    )
