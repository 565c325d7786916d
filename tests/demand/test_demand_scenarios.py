"""What the simulator's scenarios for the demand study plant."""

import pytest

from pasc_omop.synthetic import concepts, simulate_site
from pasc_omop.synthetic.scenarios import scenarios_named


def simulated(scenarios):
    site = simulate_site(1, 3000, 0, scenarios=scenarios_named(f"childrens_hospital {scenarios}"))
    return site.truth, lambda name: site.tables[name].to_pandas()


def hospital_visits(rows):
    visits = rows("visit_occurrence").query(f"visit_concept_id != {concepts.OUTPATIENT}")
    return visits.assign(date=visits["visit_start_date"].astype(str))


@pytest.mark.parametrize(("scenario", "share"), [("", 0.45), ("tests_at_visits", 1)])
def test_tests_come_with_hospital_visits(scenario, share):
    truth, rows = simulated(f"{scenario} no_effect")
    assert truth["chronic_class"].all()
    assert not truth[["extra_inpatient", "extra_emergency"]].any(axis=None)
    visits = hospital_visits(rows).query("date >= '2020-03-15'")
    tested = visits["visit_occurrence_id"].isin(rows("measurement")["visit_occurrence_id"])
    assert tested.mean() == pytest.approx(share, abs=0.08)


def test_infections_found_at_tests_add_no_visits():
    truth, rows = simulated("infection_at_tests no_effect")
    dates = hospital_visits(rows)["date"]
    before, during = (dates.between(f"{y}-04-01", f"{y}-12-31").sum() for y in (2019, 2020))
    assert during == pytest.approx(before, rel=0.08)
    assert truth["infections"].sum() == pytest.approx(0.12 * (dates >= "2020-03-15").sum(), rel=0.1)


def test_frequent_users_and_deaths_and_sequelae_are_planted_only_when_asked():
    found = []
    for scenarios in ("", "frequent_users illness_deaths chronic_sequelae"):
        truth, rows = simulated(scenarios)
        use = hospital_visits(rows).query("date < '2020'").groupby("person_id").size()
        found.append((use.var(), len(rows("death")), truth["pediatric_pasc"].sum()))
    (usual_scatter, usual_deaths, none), (scatter, deaths, pasc) = found
    assert scatter > 1.5 * usual_scatter
    assert deaths > 4 * usual_deaths
    assert pasc > 100 > 0 == none
