"""How one hospital differs from another: in its patients, its practice and its ETL."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pasc_omop.methods.arrays import Flags, Floats, Integers
from pasc_omop.synthetic.concepts import ILLNESSES
from pasc_omop.synthetic.draws import LAST_DAY, Rng, chance, day, pick
from pasc_omop.synthetic.scenarios import Scenario
from pasc_omop.synthetic.vocabulary import VARIANTS, vocabulary

_LOCKDOWN = day("2020-03-15"), day("2020-06-30")
_KEPT_IN_LOCKDOWN = 0.35


@dataclass(frozen=True)
class Hospital:
    number: int
    seed: int
    scenarios: frozenset[Scenario]
    child_share: float
    mean_adult_age: float
    race_shares: Floats
    visits_a_year: float
    #: How likely an infection is to be seen here, and not only on a home test.
    ascertainment: float
    #: How likely Long COVID is to be named at a visit for it, once it has a code.
    recognition: float
    #: Shaped like Vocabulary.illnesses: how each illness's rows divide among its concepts.
    variant_shares: Floats
    other_weights: Floats

    def has(self, scenario: Scenario) -> bool:
        return scenario in self.scenarios

    @property
    def last_day(self) -> int:
        """The end of its data."""
        return day("2026-12-31") if self.has(Scenario.LATER_YEARS) else LAST_DAY

    @property
    def laboratory_share(self) -> float:
        """The part of its laboratory results that reaches its CDM."""
        if self.number != 2:
            return 1
        return 0 if self.has(Scenario.NO_TESTS) else 0.2 if self.has(Scenario.FEWER_TESTS) else 1

    @property
    def tests_at_visits(self) -> bool:
        """Whether a child is tested at every emergency visit and admission."""
        return self.has(Scenario.TESTS_AT_VISITS) or self.has(Scenario.INFECTION_AT_TESTS)

    def attended(self, rng: Rng, days: Integers) -> Flags:
        """Return which visits on these days take place. A lockdown stops most."""
        if not self.has(Scenario.LOCKDOWN):
            return np.ones(len(days), bool)
        outside = (days < _LOCKDOWN[0]) | (days > _LOCKDOWN[1])
        return outside | chance(rng, _KEPT_IN_LOCKDOWN, len(days))

    # The ETL's habits go round in turn, so that any three hospitals show them all.
    @property
    def hashed_ids(self) -> bool:
        return self.number % 2 == 0

    @property
    def symptoms_as_observations(self) -> bool:
        return self.number % 2 == 0

    @property
    def text_result_share(self) -> float:
        return (0.95, 0.1, 0.5)[self.number % 3]

    @property
    def old_vocabulary(self) -> bool:
        return self.number % 3 == 0

    @property
    def keeps_source_concepts(self) -> bool:
        """Whether a child's diagnosis has its ICD-10-CM concept, and not only the code as text."""
        return self.number % 3 == 1

    @property
    def keeps_source_codes(self) -> bool:
        return self.number % 3 != 0

    def code(self, rng: Rng, illness: Integers) -> Integers:
        """Return the concept that this hospital records for each position in ILLNESSES."""
        edges = self.variant_shares.cumsum(axis=1)[illness, :-1]
        variant = (rng.random(len(illness))[:, None] > edges).sum(axis=1)
        return np.asarray(vocabulary().illnesses[illness, variant])

    def code_any(self, rng: Rng, weights: Mapping[str, float], size: int) -> Integers:
        """Return the concepts of `size` illnesses, drawn by `weights`."""
        return self.code(rng, pick(rng, [weights.get(name, 0) for name in ILLNESSES], size))

    def other_conditions(self, rng: Rng, size: int) -> Integers:
        return np.array(vocabulary().others)[pick(rng, self.other_weights, size)]


def draw_hospital(number: int, seed: int, scenarios: frozenset[Scenario], rng: Rng) -> Hospital:
    others = len(vocabulary().others)
    # A long tail, of which each hospital never uses a tenth.
    weights = rng.lognormal(0, 0.5, others) * (rng.random(others) > 0.1) / (np.arange(others) + 15)
    only_children = Scenario.CHILDRENS_HOSPITAL in scenarios
    return Hospital(
        number,
        seed,
        scenarios,
        child_share=max(rng.uniform(0.32, 0.44), only_children),
        mean_adult_age=rng.uniform(44, 54),
        race_shares=rng.dirichlet([24, 8, 3, 1, 4]),
        # Routine visits are most of the rows, and the demand study reads none of them.
        visits_a_year=rng.uniform(8, 11) / (50 if only_children else 1),
        ascertainment=rng.uniform(0.7, 0.85),
        recognition=rng.uniform(0.45, 0.65),
        variant_shares=rng.dirichlet([8] + [0.35] * VARIANTS, len(ILLNESSES)),
        other_weights=weights,
    )
