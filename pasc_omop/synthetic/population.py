"""The people of one hospital, of every age."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pasc_omop.methods.arrays import Flags, Floats, Integers
from pasc_omop.synthetic import concepts
from pasc_omop.synthetic.draws import FIRST_DAY, YEAR, Rng, chance, day, pick
from pasc_omop.synthetic.hospital import Hospital
from pasc_omop.synthetic.scenarios import Scenario

_START_OF_2020 = day("2020-01-01")
_RACES = (concepts.WHITE, concepts.BLACK, concepts.ASIAN, concepts.AMERICAN_INDIAN, 0)
#: Odd, so multiplying by it modulo 2^64 scrambles ids without a collision.
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Population:
    """Arrays by person. Other parts refer to a person by their position in these."""

    person_id: Integers
    birth: Integers
    female: Flags
    race: Integers
    hispanic: Flags
    #: How much care they seek, with a mean of about 1.
    need: Floats
    #: The first and last day on which the hospital would see them.
    first_day: Integers
    last_day: Integers
    #: Whether `last_day` is the day of their death.
    died: Flags

    def __len__(self) -> int:
        return len(self.person_id)

    def age(self, on: Integers | int, person: Integers | slice = slice(None)) -> Floats:
        return (on - self.birth[person]) / YEAR

    @cached_property
    def age_in_2020(self) -> Floats:
        return self.age(_START_OF_2020)

    @cached_property
    def child(self) -> Flags:
        """Whether they were under 18 when 2020 began."""
        return self.age_in_2020 < 18

    def marked(self, person: Integers) -> Flags:
        """Return, for everyone, whether they are among `person`."""
        return np.bincount(person, minlength=len(self)) > 0


def draw_population(size: int, hospital: Hospital, rng: Rng) -> Population:
    child = chance(rng, hospital.child_share, size)
    adult_age = 18 + rng.gamma(3, (hospital.mean_adult_age - 18) / 3, size) % 78
    # Chronic conditions are first recorded in 2019, so a children's hospital has everyone by then.
    youngest, late = (1.1, 0) if hospital.has(Scenario.CHILDRENS_HOSPITAL) else (0, 0.15)
    age = np.where(child, rng.uniform(youngest, 18, size), adult_age)
    birth = _START_OF_2020 - (age * YEAR).astype(np.int64) - 1
    female = chance(rng, np.where(child, 0.49, 0.55), size)

    joined = np.where(chance(rng, late, size), rng.integers(FIRST_DAY, day("2022-01-01"), size), 0)
    first_day = np.maximum.reduce([joined, birth, np.full(size, FIRST_DAY)])
    died = chance(rng, np.clip((age - 50) / 300, 0.003, None), size)
    leaves = died | chance(rng, 0.08, size)
    last_day = np.where(leaves, rng.integers(first_day + 90, hospital.last_day), hospital.last_day)

    ids = np.arange(1, size + 1) + hospital.number * 10_000_000
    return Population(
        person_id=(ids.astype(np.uint64) * _SCRAMBLE).view(np.int64)
        if hospital.hashed_ids
        else ids,
        birth=birth,
        female=female,
        race=np.array(_RACES)[pick(rng, hospital.race_shares, size)],
        hispanic=chance(rng, 0.15, size),
        need=rng.gamma(1.6, 1 / 1.6, size) * (0.55 + age / 110) * np.where(female, 1.1, 0.9),
        first_day=first_day,
        last_day=last_day,
        died=died,
    )
