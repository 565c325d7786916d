import pasc_omop
from pasc_omop.studies.subphenotypes.variables import INDICATORS, MEASUREMENTS, PROFILE
from pasc_omop.synthetic.concepts import (
    CREATININE,
    CRP,
    DIALYSIS,
    EXPOSURE,
    INTENSIVE_CARE,
    M35_8,
    METHYLPREDNISOLONE,
    PLATELETS,
    TROPONIN,
)
from tests.support.cdm import (
    COUGH,
    EMERGENCY,
    INPATIENT,
    LOCAL,
    MIS,
    PCR,
    POSITIVE,
    SEROLOGY,
    Cdm,
    day,
)
from tests.support.studies import members

CHILD, SHOCK = (2012, 1, 1), 201965


def admitted(count):
    """Children with MIS-C, in hospital from day 400 to day 405."""
    cdm = Cdm()
    for person_id in range(1, count + 1):
        cdm.person(person_id, CHILD).visit(person_id, 400, 405, INPATIENT).condition(
            person_id, 401, MIS
        )
    return cdm


def findings(installed, **settings):
    found = members(installed, "subphenotypes", **settings)[0].sort_index()
    flags = [each.column for each in (*INDICATORS, *PROFILE) if "found." in each.value]
    return {person: {name for name in flags if row[name]} for person, row in found.iterrows()}


def test_the_cohort_is_the_first_stay_with_the_diagnosis_in_it_or_the_day_before(install):
    cdm = Cdm()
    for person_id, when in {1: 398, 2: 399, 3: 405, 4: 406}.items():
        cdm.person(person_id, CHILD).visit(person_id, 400, 405, INPATIENT).condition(
            person_id, when, MIS
        )
    cdm.visit(3, 300, 302, INPATIENT).visit(3, 500, 502, INPATIENT).condition(3, 500, MIS)
    cdm.person(5, CHILD).visit(5, 400, 400, EMERGENCY).condition(5, 400, MIS)
    # Day 400 is 2021-02-04.
    for person_id, born in {6: (2000, 2, 4), 7: (2000, 2, 5)}.items():
        cdm.person(person_id, born).visit(person_id, 400, 405, INPATIENT).condition(
            person_id, 405, MIS
        )
    for person_id, when in {8: 365, 9: 366, 10: 59}.items():
        cdm.person(person_id, CHILD).visit(person_id, when, when + 3, INPATIENT)
        cdm.condition(person_id, when, 0, M35_8)
    site = install(cdm)
    cohort = pasc_omop.cohorts(site.db, settings=site.settings())["MIS-C"]
    assert list(cohort.attrition.values()) == [10, 8, 5, 4]
    assert [row[1:] for row in site.result("cohort") if row[0] == 3] == [
        *((person_id, day(400), day(405)) for person_id in (2, 3, 7)),
        (8, day(365), day(368)),
    ]


def test_findings_count_from_the_day_before_admission_and_exposure_from_42_days(install):
    cdm = admitted(4).ancestor(SHOCK, LOCAL + 1)
    for person_id, (near, far) in enumerate(
        [(398, 357), (399, 358), (405, 405), (406, 406)], start=1
    ):
        cdm.condition(person_id, near, LOCAL + 1).procedure(person_id, near, DIALYSIS)
        cdm.number(person_id, near, TROPONIN, 1, high=0.04)
        cdm.observation(person_id, far, EXPOSURE).test(person_id, far, SEROLOGY, POSITIVE)
    inside = {"shock", "renal", "cardiac", "troponin", "exposure", "infection"}
    assert findings(install(cdm)) == {1: set(), 2: inside, 3: inside, 4: set()}


def test_results_are_judged_by_their_unit_or_else_their_own_range(install):
    thousands, per_microlitre, mg_per_dl, mg_per_l = 8848, 8647, 8840, 8751
    results = [
        (PLATELETS, 149.9, {"unit": thousands}, "platelets"),
        (PLATELETS, 150, {"unit": thousands, "low": 200}, None),
        (PLATELETS, 149_000, {"unit": per_microlitre}, "platelets"),
        (PLATELETS, 250_000, {"unit": per_microlitre}, None),
        (PLATELETS, 100, {"unit": 0, "unit_text": "K/uL"}, "platelets"),
        (PLATELETS, 100, {"low": 140}, "platelets"),
        (PLATELETS, 100, {}, None),
        (CRP, 3, {"unit": mg_per_dl}, "crp"),
        (CRP, 29, {"unit": mg_per_l}, None),
        (CREATININE, 0.91, {"high": 0.9}, "creatinine"),
        (CREATININE, 0.9, {"high": 0.9}, None),
    ]
    cdm = admitted(len(results))
    for person_id, (concept, value, more, _) in enumerate(results, start=1):
        cdm.number(person_id, 401, concept, value, **more)
    system = {"platelets": {"haematological"}, "creatinine": {"renal"}, "crp": set()}
    assert list(findings(install(cdm)).values()) == [
        {test, *system[test]} if test else set() for *_, test in results
    ]


def test_the_profile_has_intensive_care_history_and_only_systemic_drugs(install):
    cdm = (
        admitted(2).ancestor(METHYLPREDNISOLONE, LOCAL + 1).ancestor(METHYLPREDNISOLONE, LOCAL + 2)
    )
    cdm.concept(LOCAL + 2, "Local", "2", "methylprednisolone 1 MG/ML Topical Cream")
    cdm.drug(1, 401, LOCAL + 1).drug(2, 401, LOCAL + 2).coded(1, 393, "J45.20").coded(
        2, 394, "J45.20"
    )
    detail = {"visit_detail_concept_id": INTENSIVE_CARE, "visit_detail_start_date": day(402)}
    cdm.add("visit_detail", person_id=1, **detail)
    assert findings(install(cdm)) == {1: {"steroid", "icu", "chronic"}, 2: set()}


def test_a_test_is_measured_if_it_can_be_judged_and_drugs_if_the_site_records_any(install):
    cdm = admitted(4).number(1, 401, TROPONIN, 0.01, high=0.04).number(2, 401, TROPONIN, 1)
    cdm.number(3, 406, TROPONIN, 1, high=0.04).number(4, 401, PLATELETS, 100, unit=8848)

    def measured():
        found = members(install(cdm), "subphenotypes")[0].sort_index()
        return [{v.column for v in MEASUREMENTS if row[v.column]} for _, row in found.iterrows()]

    tests = [{"tested_troponin"}, set(), set(), {"tested_platelets"}]
    assert measured() == tests
    detail = {"visit_detail_concept_id": INPATIENT, "visit_detail_start_date": day(402)}
    cdm.drug(1, 401, LOCAL + 1).add("visit_detail", person_id=2, **detail)
    assert measured() == [own | {"site_has_drugs", "site_has_units"} for own in tests]


def test_acute_covid_is_days_minus_7_to_28_of_the_first_pcr_without_misc(install):
    cdm = admitted(1).test(1, 300, PCR, POSITIVE).person(6).test(6, 300, PCR, POSITIVE)
    for person_id, when in {2: 292, 3: 293, 4: 328, 5: 329}.items():
        cdm.person(person_id, CHILD).test(person_id, 300, PCR, POSITIVE).test(
            person_id, 320, PCR, POSITIVE
        )
        cdm.condition(person_id, when, COUGH)
    found = members(install(cdm), "subphenotypes")[0].sort_index()
    assert found["acute"].to_dict() == {1: 0, 2: 1, 3: 1, 4: 1, 5: 1}
    assert found["respiratory"].tolist() == [0, 0, 1, 1, 0]
