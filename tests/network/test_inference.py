"""What could be worked out from a folder or a report, beyond what is written there."""

import numpy as np
import pytest

import pasc_omop
from pasc_omop import InputError, Settings
from pasc_omop.federation.folder import Folder
from pasc_omop.methods.transfer.cells import Cells, coarse_means
from tests.support.cdm import POSITIVE
from tests.support.messages import coordinators_keys, masked_totals
from tests.support.small_study import SITES, children, planned
from tests.support.studies import table


def test_covariate_means_fit_every_size_that_the_gate_rounds_alike():
    def sent(size, having):
        return coarse_means(Cells([[0], [1]], [0, 1], [size - having, having], [[0], [0]]), 11)[0]

    possible = [{sent(size, having) for having in range(size + 1)} for size in range(138, 149)]
    assert all(means == possible[0] for means in possible)
    assert sent(146, 50) == pytest.approx(50 / 146, abs=0.004)


def test_the_report_gives_no_exact_total_and_no_count_under_the_highest_limit(tmp_path):
    study = planned(tmp_path, counts=(45, 17, 45))
    study.site("A", settings=Settings(least_count=20))
    study.finish()
    (fit,) = table(tmp_path / "out", "selection").itertuples()
    assert np.exp((fit.bic - fit.aic) / fit.n_parameters + 2) == pytest.approx(100, abs=0.1)
    attrition = table(tmp_path / "out", "attrition").query("cohort == 'MIS-C'")
    assert attrition.groupby("site")["people"].count().to_dict() == {"A": 4, "B": 0, "C": 4}
    assert "one answer" not in (tmp_path / "out" / "summary.json").read_text()


def test_a_cohort_that_one_site_alone_has_is_left_out(tmp_path):
    study, cdm = planned(tmp_path), children(0)
    for person_id in range(100, 160):
        cdm.person(person_id, (2012, 1, 1)).test(person_id, 400, value=POSITIVE)
    (tmp_path / "A.duckdb").unlink()
    cdm.write(tmp_path / "A.duckdb")
    study.turn()
    study.turn()
    folder = Folder(study.root)
    roster = folder.roster()
    assert min(roster.each("card")["A"]["attrition"]["acute COVID-19"].values()) == 55
    totals = masked_totals(folder, 1, coordinators_keys(folder))
    assert (totals["misc", "patients"], totals["acute", "patients"]) == (120, 0)


def test_a_site_stricter_than_its_study_sends_nothing(tmp_path):
    study = planned(tmp_path)
    study.turn()
    study.lead()
    with pytest.raises(InputError, match="least_count was raised after it registered"):
        study.site("A", settings=Settings(least_count=50))
    assert not Folder(study.root).answer_path(1, "A").exists()

    pasc_omop.network_init(tmp_path / "demand", study="demand", sites=SITES)
    with pytest.raises(InputError, match="least_events is 11"):
        pasc_omop.network_site(
            tmp_path / "demand",
            name="A",
            db=study.db("A").db,
            state=tmp_path / "state",
            approve=True,
            settings=Settings.parse({"demand": {"least_events": 11}}),
        )
