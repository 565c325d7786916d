from collections import Counter
from datetime import datetime

from tests.support.adult import labelled, window_features, windows_with
from tests.support.cdm import (
    ANTIGEN,
    B94_8,
    COUGH,
    COVID,
    DYSPNEA,
    EMERGENCY,
    FATIGUE,
    INPATIENT,
    LOCAL,
    LONG_COVID,
    MALE,
    MIS,
    PCR,
    POSITIVE,
    REMDESIVIR,
    SEQUELAE,
    SEROLOGY,
    U07_1,
    U09_9,
    Cdm,
    day,
)


def cohort(*person_ids):
    """People who enter by MIS on day 999, which brings no blackout."""
    cdm = Cdm()
    for person_id in person_ids:
        cdm.person(person_id).condition(person_id, 999, MIS)
    return cdm


def test_the_blackout_runs_from_day_minus_7_to_28_around_every_kind_of_infection(install):
    offsets = {LOCAL + 1: -8, LOCAL + 2: -7, LOCAL + 3: 28, LOCAL + 4: 29}
    cdm = cohort(1, 2, 3, 4, 5, 6)
    cdm.condition(1, 300, COVID).test(2, 300, PCR, POSITIVE).test(3, 300, ANTIGEN, POSITIVE)
    cdm.drug(4, 300, REMDESIVIR).test(5, 300, SEROLOGY, POSITIVE)
    # A reinfection known from a diagnosis alone, and soon: the authors' code misses both.
    cdm.test(6, 250, PCR, POSITIVE).condition(6, 300, COVID)
    for person_id in range(1, 7):
        for concept, offset in offsets.items():
            cdm.condition(person_id, 300 + offset, concept)
    found = window_features(install(cdm), list(offsets))
    seen = {p: {offsets[c] for c in offsets if windows_with(found, p, c)} for p in range(1, 7)}
    assert seen == {**{p: {-8, 29} for p in (1, 2, 3, 4, 6)}, 5: {-8, -7, 28, 29}}


def test_a_windows_first_and_last_day_are_inside_it(install):
    cdm = cohort(1, 2, 3, 4)
    for person_id, when in {1: 299, 2: 300, 3: 399, 4: 400}.items():
        cdm.condition(person_id, when, FATIGUE)
    found = window_features(install(cdm), [FATIGUE])
    assert [10 in windows_with(found, p, FATIGUE) for p in (1, 2, 3, 4)] == [
        False,
        True,
        True,
        False,
    ]


def test_visit_days_are_binned_0_to_2_3_to_10_and_11_up(install):
    counts = [0, 2, 3, 10, 11]
    cdm = cohort(*counts)
    for count in counts:
        for number in range(count):
            cdm.visit(count, 300 + number).visit(count, 300 + number, concept=EMERGENCY)
        if count:
            cdm.visit(count, 350, 349 + count, INPATIENT).visit(count, 350, 350, INPATIENT)
    found = window_features(install(cdm), [])
    assert [found[count, 10][2:4] for count in counts] == [(0, 0), (0, 0), (1, 1), (1, 1), (2, 2)]


def test_a_stay_counts_day_by_day_and_a_bad_end_makes_it_one_day(install):
    cdm = cohort(1, 2, 3, 4, 5).visit(1, 290, 302, INPATIENT).visit(2, 290, 301, INPATIENT)
    cdm.visit(3, 310, 200, INPATIENT).visit(3, 320, None, INPATIENT).visit(
        3, 330, 29_000, INPATIENT
    )
    cdm.condition(4, 300, COVID).visit(4, 300, 330, INPATIENT)
    cdm.condition(5, 300, COVID).visit(5, 300, 331, INPATIENT)
    found = window_features(install(cdm), [])
    assert [found[person_id, 10][3] for person_id in (1, 2, 3, 4, 5)] == [1, 0, 1, 0, 1]
    assert found[3, 12][3] == 0


def test_empty_windows_have_sex_and_the_decade_on_their_first_day(install):
    cdm = Cdm().person(1, (1980, 1, 31), MALE).condition(1, 999, MIS)
    found = window_features(install(cdm), [FATIGUE])
    assert (found[1, 0], found[1, 1]) == ((0, 3, 0, 0, set()), (0, 4, 0, 0, set()))
    assert len(found) == 21 + 34


def test_no_ancestor_carries_the_label(install):
    parent, pneumonia, history, procedure = LOCAL + 1, 255848, 3661980, 4322976
    cdm = cohort(1, 2).ancestor(procedure, LOCAL + 2)
    for concept in (COVID, LONG_COVID, SEQUELAE, MIS, 444205, pneumonia, history, LOCAL + 2, 0):
        cdm.ancestor(parent, concept)
    for concept in (LONG_COVID, SEQUELAE, MIS, history, LOCAL + 2, 0):
        cdm.condition(1, 300, concept)
    cdm.condition(1, 300, 444205, U09_9).observation(1, 300, 444205, B94_8)
    cdm.condition(1, 300, pneumonia, 0, "U09.9").condition(1, 600, pneumonia, U07_1)
    cdm.condition(2, 300, 444205)
    no_blackout = {"blackout_days_before": 0, "blackout_days_after": 0}
    found = window_features(install(cdm), [parent], adult=no_blackout)
    assert (windows_with(found, 1, parent), windows_with(found, 2, parent)) == ([], [7, 8, 9, 10])


def test_a_concept_rolls_up_to_its_one_closest_target(install):
    near, far, stop, tied = LOCAL + 5, LOCAL + 1, LOCAL + 2, LOCAL + 6
    cdm = cohort(1, 2, 3, 4, 5).ancestor(far, near)
    cdm.ancestor(near, LOCAL + 11, 1).ancestor(far, LOCAL + 11, 2)
    cdm.ancestor(stop, LOCAL + 12, 1).ancestor(far, LOCAL + 12, 2)
    cdm.ancestor(near, LOCAL + 13, 1).ancestor(tied, LOCAL + 13, 1)
    cdm.ancestor(near, LOCAL + 14, 1, 1).ancestor(far, LOCAL + 14, 1, 2)
    for person_id in (1, 2, 3, 4):
        cdm.observation(person_id, 300, LOCAL + 10 + person_id)
    found = window_features(install(cdm.condition(5, 300, near)), [far, tied, near], [stop])
    assert [found[p, 10][4] for p in range(1, 6)] == [{near}, set(), {near}, {near}, {near}]


def test_features_keep_their_places_across_words(install):
    features = [LOCAL + number for number in range(200, 0, -1)]
    chosen = {features[place] for place in (0, 62, 63, 125, 126, 189, 199)}
    cdm = cohort(1)
    for concept in chosen:
        cdm.condition(1, 300, concept)
    assert window_features(install(cdm), features)[1, 10][4] == chosen


def test_a_cdm_5_3_of_upper_case_views_with_timestamps_gives_the_same_features(install):
    last_minute = datetime.combine(day(399), datetime.max.time())
    cdm = cohort(1).condition(1, 399, DYSPNEA).observation(1, 300, COUGH)
    site = install(
        cdm,
        then=[
            "ALTER TABLE observation DROP value_source_value",
            "ALTER TABLE person ALTER person_id TYPE DECIMAL(20)",
            "ALTER TABLE person DROP birth_datetime",
            "DROP TABLE death",
            "ALTER TABLE condition_occurrence RENAME TO raw",
            'CREATE VIEW "CONDITION_OCCURRENCE" AS SELECT person_id AS "PERSON_ID", '
            'CAST(condition_concept_id AS INTEGER) AS "Condition_Concept_Id", '
            f"condition_start_date + TIME '{last_minute.time()}' "
            'AS "CONDITION_START_DATE" FROM raw',
        ],
    )
    found = window_features(site, [DYSPNEA, COUGH])
    assert found == window_features(install(cdm), [DYSPNEA, COUGH])
    assert found[1, 10][4] == {DYSPNEA, COUGH}


def test_a_copied_diagnosis_starts_no_blackout_but_a_positive_test_does(install):
    cdm, gaps = Cdm(), {1: (60, 28), 2: (60, 29), 3: (90, 90), 4: (60, 91), 5: (91, 60)}
    for person_id, (first, second) in gaps.items():
        cdm.person(person_id)
        for when in (100, 100 + first, 100 + first + second):
            cdm.condition(person_id, when, COVID)
    cdm.person(6).condition(6, 100, COVID).condition(6, 160, COVID).test(6, 220, PCR, POSITIVE)
    site = install(cdm)

    def infections(**adult):
        with labelled(site, adult) as built:
            return Counter(built.workspace.read("adult/blackout")["person_id"])

    assert infections() == {1: 3, 2: 2, 3: 2, 4: 3, 5: 3, 6: 3}
    assert infections(repeat_days=0) == dict.fromkeys(range(1, 7), 3)
