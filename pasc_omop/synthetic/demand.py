"""Children's use of hospital care, the part of it that infection adds, and negative controls."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pasc_omop.clinical.code_groups import shipped_groups
from pasc_omop.methods.arrays import Floats
from pasc_omop.synthetic import concepts
from pasc_omop.synthetic.chart import NEGATIVE, Chart
from pasc_omop.synthetic.children import Children
from pasc_omop.synthetic.draws import FIRST_DAY, YEAR, Rng, chance, day, repeated
from pasc_omop.synthetic.hospital import Hospital
from pasc_omop.synthetic.infections import Infections
from pasc_omop.synthetic.population import Population
from pasc_omop.synthetic.vocabulary import vocabulary

#: For no chronic condition and then each class: visits a year, and the chance that a recorded
#: infection adds one on days 28 to 179.
_USE = {
    "inpatient": (concepts.INPATIENT, (0.02, 0.08, 0.06, 0.06, 0.22), (0, 0.04, 0, 0.02, 0.16)),
    "emergency": (concepts.EMERGENCY, (0.1, 0.22, 0.28, 0.2, 0.35), (0, 0.12, 0.06, 0, 0.1)),
}
#: At every fourth hospital, infection adds this much more in the first class.
_UNLIKE = 0.2
_CONTROLS_A_YEAR = 0.12


def demand(
    chart: Chart,
    people: Population,
    hospital: Hospital,
    children: Children,
    infected: Infections,
    hidden_bias: float,
    rng: Rng,
) -> dict[str, NDArray[Any]]:
    """Write the visits on the chart, and return each child's class and planted effects.

    `hidden_bias` is the log of how much more care of every kind the infected always sought, for
    a reason that no table records.
    """
    seen = infected.seen & people.child[infected.person]
    person, days = infected.person[seen], infected.day[seen]
    seeking = people.child * np.exp(hidden_bias * people.marked(person))
    truth: dict[str, NDArray[Any]] = {"chronic_class": children.chronic_class}

    def at_random(rates: Floats, first: int, last: int) -> tuple[NDArray[Any], NDArray[Any]]:
        who = repeated(rng, rates * (last - first) / YEAR)
        return who, rng.integers(first, last, len(who))

    for outcome, (concept, rates, effects) in _USE.items():
        rate = np.array(rates)[children.chronic_class] * np.exp(children.disadvantage) * seeking
        extra = np.array(effects)[children.chronic_class]
        extra = extra + _UNLIKE * (children.chronic_class == 1) * (hospital.number % 4 == 0)
        added = chance(rng, extra[person], len(person))
        caused = person[added], days[added] + rng.integers(28, 180, added.sum())
        for who, when in (at_random(rate, FIRST_DAY, hospital.last_day), caused):
            nights = rng.geometric(0.4, len(who)) * (concept == concepts.INPATIENT)
            visit = chart.visit(who, when, concept, nights)
            chart.diagnose(visit, hospital.other_conditions(rng, len(visit)))
            screened = (when >= day("2020-03-15")) & chance(rng, 0.3, len(visit))
            chart.test(visit[screened], concepts.PCR, NEGATIVE)
        truth[f"extra_{outcome}"] = extra

    chronic = (children.chronic_class > 0).astype(float)
    # Testing rises with each wave, so that the infected have comparators from the same weeks.
    who = repeated(rng, 1.5 * chronic * bool(len(days)))
    tested = chart.visit(who, rng.choice(days, len(who)) + rng.integers(-10, 11, len(who)))
    chart.test(tested, concepts.PCR, NEGATIVE)
    rate = _CONTROLS_A_YEAR * chronic * np.exp(children.disadvantage / 2) * seeking
    for entries in shipped_groups("negative_controls").entries.values():
        visit = chart.visit(*at_random(rate, day("2020-03-01"), day("2022-07-01")))
        chart.diagnose(visit, vocabulary().coded(entries[0]))
    return truth
