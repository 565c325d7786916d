from datetime import date

import pasc_omop
from tests.support.cdm import (
    ANTIGEN,
    B94_8,
    COVID,
    LONG_COVID,
    MIS,
    NEGATIVE,
    PCR,
    POSITIVE,
    SEQUELAE,
    SEROLOGY,
    U09_9,
    Cdm,
    day,
)
from tests.support.pediatric import INDEX, child, members

POSTVIRAL, PANDAS = 444205, 40488855
NEW_YEAR = 366


def test_each_criterion_at_its_boundary(install):
    cdm = Cdm().person(0)
    child(cdm, 1, born=(2000, 5, 16))
    child(cdm, 2, born=(2000, 5, 15))
    child(cdm, 3, born=(2099, 1, 1))
    child(cdm, 4, tested=None).condition(4, INDEX, COVID).condition(4, INDEX + 50, LONG_COVID)
    child(cdm, 5, tested=NEW_YEAR)
    child(cdm, 6).test(6, NEW_YEAR - 1, PCR, POSITIVE)
    child(cdm, 7, visits=(1, 2))
    child(cdm, 8, visits=(-1, 0, 1, 1))
    child(cdm, 9, tested=None).test(9, 400, PCR, NEGATIVE).test(9, 450, SEROLOGY, POSITIVE)
    child(cdm, -(2**63) + 1).test(-(2**63) + 1, 499, ANTIGEN, POSITIVE)
    site = install(cdm)
    cohort = pasc_omop.cohorts(site.db, settings=site.settings())["pediatric"]
    assert list(cohort.attrition.values()) == [11, 10, 8, 7, 6, 5]
    published = site.result("cohort", "cohort_definition_id, subject_id, cohort_start_date")
    assert {person: start for number, person, start in published if number == 2} == {
        1: day(INDEX),
        5: date(2021, 1, 1),
        7: day(INDEX),
        9: day(450),
        -(2**63) + 1: day(499),
    }


def test_labels_from_codes_text_and_nonspecific_codes(install):
    later = INDEX + 40
    cases = {
        "misc": [
            [(later, LONG_COVID), (later + 9, MIS)],
            [(INDEX - 1, MIS)],
            [(later, 0, 0, "Follow-up (MIS-C)")],
            [(later, 0, 0, "Multisystem Inflammatory syndrome")],
        ],
        "pasc": [
            [(later, 0, 0, "U09.9")],
            [(INDEX - 5, POSTVIRAL, U09_9)],
            [(later, 0, 0, "Long-COVID")],
            [(later, 0, 0, "Post-acute sequelae of SARS-CoV-2")],
            [(INDEX + 1, SEQUELAE, B94_8)],
            [(later, POSTVIRAL), (later + 1, PANDAS)],
        ],
        "none": [
            [(INDEX, SEQUELAE, B94_8)],
            [(later, PANDAS, B94_8)],
            [(later, SEQUELAE), (later, PANDAS)],
            [(later, 0, 0, "Misc. finding"), (later, 0, 0, "mis-coded")],
            [(later, 0, 0, "Post-acute care"), (later, 0, 0, "Multisystem atrophy")],
            [(1001, LONG_COVID), (1001, 0, 0, "long covid")],
        ],
    }
    cdm, expected = Cdm(), {}
    for diagnosis, charts in cases.items():
        for chart in charts:
            person_id = len(expected)
            expected[person_id] = diagnosis
            child(cdm, person_id)
            for row in chart:
                cdm.condition(person_id, *row)
    child(cdm, 98).observation(98, later, 0, 0, "long covid", value_as_concept_id=NEGATIVE)
    child(cdm, 99).observation(99, later, 0, U09_9)
    child(cdm, 96).observation(96, later, 0, U09_9, value_as_string=" No")
    child(cdm, 97).observation(97, later, 0, 0, "MIS-C screen", value_as_string="NEGATIVE")
    _, found = members(install(cdm))
    denied = dict.fromkeys((96, 97, 98), "none")
    assert found["diagnosis"].to_dict() == expected | denied | {99: "pasc"}


def test_a_diagnosis_before_the_first_window_is_not_trained_on(install):
    cdm = child(Cdm(), 1).condition(1, INDEX - 28, MIS)
    _, found = members(install(child(cdm, 2).condition(2, INDEX - 29, MIS)))
    assert found["trains_as"].to_dict() == {1: "misc", 2: "earlier"}
    assert set(found["diagnosis"]) == {"misc"}


def test_the_calendar_alone_decides_whose_windows_are_unfinished(install):
    """The data ends on day 1000. Those who died or left count like anyone else of their date."""
    cdm, later = Cdm(), {"visits": (330, 331)}
    for first, tested in ((0, 821), (3, 822)):
        child(cdm, first, tested, **later)
        child(cdm, first + 1, tested, **later).death(first + 1, 840)
        child(cdm, first + 2, tested, observed=(0, 840), **later).condition(first + 2, 831, MIS)
    site = install(cdm)
    _, found = members(site)
    assert set(found.index[found["unfinished"]]) == {3, 4, 5}
    assert found["trains_as"].sort_index().tolist() == ["none", "none", "misc", *["unfinished"] * 3]
    assert not members(site, window_edges=[0, 179])[1]["unfinished"].any()


def test_follow_up_ends_at_observation_death_or_the_last_visit(install):
    cdm = child(Cdm(), 0)
    child(cdm, 1, visits=(1, 2), observed=(0, INDEX + 90))
    child(cdm, 2, visits=(1, 2), observed=(0, INDEX + 89))
    child(cdm, 3, visits=(1, 2)).death(3, INDEX + 89)
    child(cdm, 4, visits=(1, 90), observed=None)
    child(cdm, 5, visits=(1, 89), observed=None)
    _, found = members(install(cdm))
    assert set(found.index[found["followed"]]) == {0, 1, 4}


def test_the_papers_rule_draws_a_cases_index_date_and_needs_no_test(install):
    cdm = child(Cdm(), -1)
    for person_id in range(400):
        child(cdm, person_id, tested=None).condition(person_id, 700, LONG_COVID)
    _, found = members(install(cdm), index_rule="paper")
    assert found["index_date"][-1] == day(INDEX)
    before = {(day(700) - index).days for index in found["index_date"].drop(-1)}
    assert (len(found), min(before), max(before)) == (401, 28, 90)
