"""The study where one hospital records less than the others, and where there are no classes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pasc_omop
from pasc_omop import Settings
from pasc_omop.federation.folder import Folder
from pasc_omop.methods import fit_latent_classes
from pasc_omop.studies.subphenotypes.variables import RECORDED_TOGETHER
from pasc_omop.synthetic import simulate_site
from pasc_omop.synthetic.concepts import ORGAN_DIAGNOSES
from pasc_omop.synthetic.organs import LABORATORY
from pasc_omop.synthetic.scenarios import Scenario
from tests.support import recording, sites
from tests.support.small_study import SITES, Study
from tests.support.studies import INDICATORS, members, table

BY_RESULTS = ["Cardiac", "Gastrointestinal", "Haematological", "Renal"]
PAPER = {"recording_rates": False, "profile_among_measured": False}


def with_second(hospitals, folder, statements):
    return [
        sites.install(hospital.db, folder, then=statements if place == 1 else ())
        for place, hospital in enumerate(hospitals)
    ]


def share_error(installed, hospitals, out):
    truths = [pd.read_csv(hospital.truth) for hospital in hospitals]
    return recording.share_errors(installed, truths, out)["B"]


def whole_cohort(out, item):
    return table(out, "profile").query("class_id == 0").set_index("item").loc[item]


@pytest.fixture(scope="module")
def clean(hospitals, tmp_path_factory):
    out = tmp_path_factory.mktemp("clean")
    installed = with_second(hospitals, out, ())
    return recording.run(installed, out, least_count=1, subphenotypes={"classes": 3}), out


@pytest.fixture(scope="module")
def no_laboratory(hospitals, tmp_path_factory):
    out = tmp_path_factory.mktemp("no_laboratory")
    installed = with_second(hospitals, out, recording.NO_RESULTS)
    return installed, recording.run(installed, out), out


def test_on_clean_data_the_estimates_are_those_of_the_papers_model(clean, hospitals, tmp_path):
    result, out = clean
    installed = with_second(hospitals, tmp_path, ())
    recording.run(installed, tmp_path, least_count=1, subphenotypes={"classes": 3, **PAPER})
    assert (result.summary["recording_rates"], result.summary["records_less"]) == (False, {})
    for name in result.summary["tables"]:
        assert (out / name).read_text() == (tmp_path / name).read_text()


def test_without_a_laboratory_bic_finds_the_classes_and_the_report_names_the_site(no_laboratory):
    _, result, out = no_laboratory
    summary, page = result.summary, result.report.read_text()
    assert (summary["classes"], summary["records_less"]) == (3, {"B": BY_RESULTS})
    assert summary["rounds"] <= 40
    fits = table(out, "selection").set_index("classes")
    assert fits.loc[3, "bic"] < fits["bic_without_rates"].min() - 10
    assert "B records these less often" in page
    assert "B has records of these for far fewer of its children" in page
    rates = table(out, "recording").query("cohort == 'MIS-C'")
    assert (rates.filter(like="people") % 11 == 0).all(axis=None)
    # The simulator shows half of each system's involvement by a result alone.
    assert rates["people_recorded"].sum() / rates["people_expected"].sum() == pytest.approx(
        0.5, abs=0.12
    )


def test_each_childs_class_and_the_errors_are_those_of_the_fit_with_rates(no_laboratory):
    installed, result, out = no_laboratory
    parts = [members(site, "subphenotypes")[0].query("acute == 0") for site in installed]
    rows = pd.concat(parts, keys=SITES, names=["hospital"])[list(INDICATORS)].astype(int)
    site = rows.index.get_level_values("hospital").to_numpy()
    rates = {"recording_rates": True, "recorded_together": RECORDED_TOGETHER}
    fit = fit_latent_classes(rows, 3, site=site, **rates)
    assert result.summary["log_likelihood"] == pytest.approx(fit.log_likelihood, abs=1e-3)
    shown = table(out, "misc_classes").pivot(index="item", columns="class_id", values="share_se")
    assert (
        np.nanmax(abs(shown.loc[list(INDICATORS.values())].to_numpy() - fit.prevalence_se)) < 1e-4
    )
    expected = fit.predict(rows, site=site).loc["B"].sort_index()
    _, class_ids, probabilities = zip(
        *installed[1].result("subphenotype", "person_id, class_id, probability"), strict=True
    )
    assert list(class_ids) == expected.idxmax(axis=1).tolist()
    assert probabilities == pytest.approx(expected.max(axis=1).tolist(), abs=1e-3)


def test_a_test_never_done_is_not_measured_and_a_site_without_it_dilutes_nothing(
    no_laboratory, clean
):
    _, result, out = no_laboratory
    ferritin = table(out, "profile").query("item == 'High ferritin'")
    assert not ferritin["measured"].any()
    assert ferritin["share"].isna().all()
    row = result.report.read_text().split("High ferritin")[1].split("</tr>")[0]
    assert "not measured" in row
    assert "%" not in row
    complete = whole_cohort(clean[1], "High CRP")["share"]
    assert whole_cohort(out, "High CRP")["share"] == pytest.approx(complete, abs=0.05)


def test_the_papers_model_misplaces_the_site_and_dilutes_the_profile(clean, hospitals, tmp_path):
    installed = with_second(hospitals, tmp_path, recording.NO_RESULTS)

    def errors(**own):
        result = recording.run(
            installed, tmp_path, least_count=1, subphenotypes={"classes": 3, **own}
        )
        shares = [whole_cohort(out, "High CRP")["share"] for out in (tmp_path, clean[1])]
        distances = [
            table(out, "class_distances").query("group.str.startswith('MIS-C')")["fixation_index"]
            for out in (tmp_path, clean[1])
        ]
        return result, np.array(
            [
                share_error(installed, hospitals, tmp_path),
                abs(shares[0] - shares[1]),
                abs(distances[0].mean() - distances[1].mean()),
            ]
        )

    (_, ours), (result, papers) = errors(), errors(**PAPER)
    assert (ours < 0.06).all()
    assert (papers > 2 * ours).all()
    assert "The classes make no allowance for it." in " ".join(result.summary["cautions"])


@pytest.mark.parametrize(
    ("statements", "own", "items"),
    [
        (recording.FEWER_RESULTS, {"covariates": ["age", "female"]}, BY_RESULTS),
        (recording.FEWER_PATIENTS_MEASURED, {}, ["SARS-CoV-2 infection", *BY_RESULTS]),
        (recording.NO_RANGES, {}, ["Cardiac", "Gastrointestinal", "Renal"]),
        (recording.NO_EXPOSURE, {}, ["SARS-CoV-2 exposure"]),
        # Results make up for so much of the other systems that 125 children do not show them.
        (
            recording.FEWER_DIAGNOSES,
            {},
            ["SARS-CoV-2 exposure", "Shock", "Neurological", "Respiratory", "Skin"],
        ),
    ],
    ids=["fewer results", "fewer patients", "no ranges", "no exposure", "fewer diagnoses"],
)
def test_each_way_of_recording_less_is_named(hospitals, tmp_path, statements, own, items):
    installed = with_second(hospitals, tmp_path, statements)
    own = {"classes": 3, **own}
    summary = recording.run(installed, tmp_path, least_count=1, subphenotypes=own).summary
    assert summary["records_less"] == {"B": items}
    assert share_error(installed, hospitals, tmp_path) < 0.1


def test_the_acute_classes_take_rates_of_their_own(clean, hospitals, tmp_path):
    uncoded = ORGAN_DIAGNOSES["gastrointestinal"]
    deleted = f"DELETE FROM condition_occurrence WHERE condition_concept_id = {uncoded}"
    installed = with_second(hospitals, tmp_path, (deleted,))

    def error(**own):
        """Return the largest change in a class's share with gastrointestinal involvement."""
        recording.run(installed, tmp_path, least_count=1, subphenotypes={"classes": 3, **own})
        found, complete = (
            table(out, "acute_classes").query("item == 'Gastrointestinal'")["share"]
            for out in (tmp_path, clean[1])
        )
        return (found - complete).abs().max()

    assert error(**PAPER) > 2 * error()
    acute = table(tmp_path, "recording").query("cohort == 'Acute'")
    assert acute[["site", "item"]].to_numpy().tolist() == [["B", "Gastrointestinal"]]


def test_a_site_without_drugs_or_units_dilutes_neither(hospitals, tmp_path):
    installed = with_second(
        hospitals, tmp_path, ("DELETE FROM drug_exposure", "DELETE FROM visit_detail")
    )
    result = recording.run(installed, tmp_path, least_count=1, subphenotypes={"classes": 3})
    others = pd.concat(members(site, "subphenotypes")[0] for site in installed[::2]).query(
        "acute == 0"
    )
    for item, column in (("Immunoglobulin", "immunoglobulin"), ("Intensive care", "icu")):
        assert whole_cohort(tmp_path, item)["share"] == pytest.approx(
            others[column].mean(), abs=1e-5
        )
    assert "another hospital: Drugs, Intensive care." in " ".join(result.summary["cautions"])


def test_the_folder_gives_the_same_and_only_gated_counts_are_open(
    no_laboratory, hospitals, tmp_path
):
    together, result, out = no_laboratory
    for name, site in zip(
        SITES, with_second(hospitals, tmp_path, recording.NO_RESULTS), strict=True
    ):
        Path(site.db).rename(tmp_path / f"{name}.duckdb")
    settings = Settings.parse({"subphenotypes": {"classes": 3}})
    pasc_omop.network_init(
        tmp_path / "shared", study="subphenotypes", sites=SITES, settings=settings
    )
    _, classes = Study(tmp_path).finish()
    assert classes == [site.result("subphenotype", "person_id, class_id") for site in together]
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["cautions"] == result.summary["cautions"]
    for name in {name.removesuffix(".csv") for name in summary["tables"]} - {"selection"}:
        pd.testing.assert_frame_equal(table(tmp_path / "out", name), table(out, name), atol=1e-5)

    folder, opened = Folder(tmp_path / "shared"), set()
    roster = folder.roster()
    for number in range(1, folder.open_round() + 1):
        for arrays in folder.answer(folder.request(number, roster), "B", roster).numbers():
            for name, values in arrays.items():
                if values.dtype != np.uint64:
                    assert number == summary["rounds"]
                    assert (values[0] % 11 == 0).all()
                    opened.add(name)
    assert opened == {"by_site_classes", "by_site_measured", "by_site_recording"}


def test_no_classes_are_found_where_there_are_none(tmp_path):
    alike = pasc_omop.synth(tmp_path, sites=3, persons=4000, seed=7, scenarios="one_class")
    installed = with_second(alike, tmp_path, recording.FEWER_PATIENTS_MEASURED)
    result = recording.run(installed, tmp_path, subphenotypes={"covariates": ["female"]})
    assert (result.summary["classes"], list(result.summary["records_less"])) == (1, ["B"])
    assert table(tmp_path, "selection").set_index("classes")["bic_without_rates"].idxmin() == 2
    assert "coefficients.csv" not in result.summary["tables"]
    assert "show no distinct classes" in result.report.read_text()


@pytest.mark.parametrize(
    ("scenario", "share"), [(Scenario.FEWER_TESTS, 0.2), (Scenario.NO_TESTS, 0)]
)
def test_the_scenarios_take_only_the_second_hospitals_results(scenario, share):
    for number, kept in ((1, 1), (2, share)):
        usual, fewer = (
            simulate_site(number, 1500, 0, scenarios=frozenset(planted)).tables
            for planted in ([], [scenario])
        )
        before, after = (
            np.isin(tables.pop("measurement")["measurement_concept_id"], LABORATORY)
            for tables in (usual, fewer)
        )
        assert after.sum() / before.sum() == pytest.approx(kept, abs=0.05)
        assert ((~after).sum(), fewer) == ((~before).sum(), usual)
