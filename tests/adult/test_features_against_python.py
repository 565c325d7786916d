"""The SQL's window features against the definition, written out day by day."""

from datetime import date, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from pasc_omop.studies.adult.settings import AdultSettings
from tests.support import cdm as ids
from tests.support.adult import window_features
from tests.support.cdm import Cdm, day

CONCEPTS = [ids.LOCAL + number for number in range(1, 10)]
DATA_END = 400


def random_cdm(rng):
    def when():
        # Often near a window's edge, and sometimes past the end of the data.
        edge = 30 * rng.randint(-8, 13) + rng.choice([-1, 0, 9, 10])
        return rng.choice([edge, rng.randint(-250, 420)])

    cdm = Cdm()
    for place, concept in enumerate(CONCEPTS):
        for ancestor in rng.sample(CONCEPTS[:place], rng.randint(0, min(place, 3))):
            shortest = rng.randint(1, 2)
            cdm.ancestor(ancestor, concept, shortest, shortest + rng.randint(0, 1))
    cdm.ancestor(CONCEPTS[0], ids.LONG_COVID).ancestor(CONCEPTS[0], ids.COVID)
    for person_id in range(-10, 15):
        born = day(when()) - timedelta(rng.choice([6575, 6574, 10_957, 20_000]))
        sex = rng.choice([ids.FEMALE, ids.MALE, 0])
        cdm.person(person_id, (born.year, born.month, born.day), sex, observed=None)
        for _ in range(rng.choice([0, 1, 1, 1, 2, 3])):
            cdm.observed(person_id, *sorted([when(), when()]))
        if rng.random() < 0.2:
            cdm.death(person_id, when())
        for _ in range(rng.randint(0, 3)):
            concept = rng.choice([ids.PCR, ids.PCR, ids.SEROLOGY])
            cdm.test(
                person_id, when(), concept, rng.choice([ids.POSITIVE, ids.POSITIVE, ids.NEGATIVE])
            )
        for _ in range(rng.randint(0, 25)):
            concept = rng.choice([*CONCEPTS, *CONCEPTS, 0, ids.COVID, ids.LONG_COVID])
            rng.choice([cdm.condition, cdm.observation])(person_id, when(), concept)
        for _ in range(rng.randint(0, 25)):
            first = when()
            last = rng.choice([None, first + rng.randint(-2, 12)])
            cdm.visit(person_id, first, last, rng.choice([ids.OUTPATIENT] * 4 + [ids.INPATIENT]))
    return cdm


def roll_up(cdm, concept, targets):
    if concept in targets:
        return concept
    above = [
        (
            row["min_levels_of_separation"],
            row["max_levels_of_separation"],
            row["ancestor_concept_id"],
        )
        for row in cdm.rows["concept_ancestor"]
        if row["descendant_concept_id"] == concept and row["ancestor_concept_id"] in targets
    ]
    return min(above)[2] if above else None


def days_from(first, last):
    return {first + timedelta(number) for number in range((last - first).days + 1)}


def features_of(cdm, person, features, targets, study):
    def own(table):
        return [row for row in cdm.rows[table] if row["person_id"] == person["person_id"]]

    in_data = days_from(date(2017, 1, 1), day(DATA_END))
    events = [
        (row["condition_start_date"], row["condition_concept_id"])
        for row in own("condition_occurrence")
    ]
    events += [
        (row["observation_date"], row["observation_concept_id"]) for row in own("observation")
    ]
    tested = {
        row["measurement_date"]
        for row in own("measurement")
        if (row["measurement_concept_id"], row["value_as_concept_id"]) == (ids.PCR, ids.POSITIVE)
    }
    infections = tested | {when for when, concept in events if concept == ids.COVID}
    records = infections | {when for when, concept in events if concept == ids.LONG_COVID}
    if not any(when >= study.start for when in records & in_data):
        return {}
    visible = set(in_data)

    def soon_after(earlier):
        gaps = range(study.blackout_days_after + 1, study.repeat_days + 1)
        return {when for when in infections if any((when - then).days in gaps for then in earlier)}

    copied = soon_after(soon_after(infections)) - tested
    for when in (infections - copied) & in_data:
        before, after = timedelta(study.blackout_days_before), timedelta(study.blackout_days_after)
        visible -= days_from(when - before, when + after)
    observed, outpatient, inpatient = set(), set(), set()
    for row in own("observation_period"):
        observed |= days_from(
            row["observation_period_start_date"], row["observation_period_end_date"]
        )
    for row in own("visit_occurrence"):
        first = row["visit_start_date"]
        if row["visit_concept_id"] == ids.INPATIENT:
            inpatient |= {first} | days_from(first, row["visit_end_date"] or first)
        else:
            outpatient.add(first)

    found = {}
    born = (person["year_of_birth"], person["month_of_birth"], person["day_of_birth"])
    for index in range(-100, 100):
        first = study.start + timedelta(index * study.step_days)
        last = first + timedelta(study.window_days - 1)
        historical = study.historical_start <= first and last <= study.historical_end
        age = first.year - born[0] - ((first.month, first.day) < born[1:])
        alive = all(first <= row["death_date"] for row in own("death"))
        if not ((index >= 0 or historical) and first in in_data and age >= 18 and alive):
            continue
        if not days_from(first, last) & observed & in_data:
            continue
        seen = days_from(first, last) & visible
        concepts = {
            roll_up(cdm, c, targets) for when, c in events if when in seen and c in CONCEPTS
        }
        found[person["person_id"], index] = (
            int(person["gender_concept_id"] == ids.FEMALE),
            age // 10,
            sum(len(seen & outpatient) >= edge for edge in study.visit_day_bins),
            sum(len(seen & inpatient) >= edge for edge in study.visit_day_bins),
            concepts & set(features),
        )
    return found if any(index >= 0 for _, index in found) else {}


STUDIES = st.just({}) | st.fixed_dictionaries(
    {
        "window_days": st.integers(40, 120),
        "step_days": st.integers(15, 40),
        "blackout_days_before": st.integers(0, 10),
        "blackout_days_after": st.integers(0, 40),
        "repeat_days": st.integers(0, 400),
        "visit_day_bins": st.sampled_from([(1,), (2, 4, 8)]),
    }
)


@settings(max_examples=15)
@given(rng=st.randoms(use_true_random=True), adult=STUDIES)
def test_window_features_equal_plain_pythons(install, rng, adult):
    cdm = random_cdm(rng)
    targets = rng.sample(CONCEPTS, 5)
    features, study = targets[:3], AdultSettings.parse(adult)
    expected = {}
    for person in cdm.rows["person"]:
        expected |= features_of(cdm, person, features, targets, study)
    found = window_features(install(cdm), features, targets[3:], adult, data_end=day(DATA_END))
    assert any(concepts for *_, concepts in expected.values())
    assert found == expected
