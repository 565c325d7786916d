"""Changes over the years in what a hospital writes down, with no change in anyone's health."""

import numpy as np

from pasc_omop.synthetic.chart import Chart
from pasc_omop.synthetic.draws import FIRST_DAY, YEAR, Rng, chance, day, repeated
from pasc_omop.synthetic.everyday import PASSING
from pasc_omop.synthetic.hospital import Hospital
from pasc_omop.synthetic.scenarios import Scenario
from pasc_omop.synthetic.vocabulary import vocabulary

_NEW_CODE_FROM = day("2021-10-01")
_NEW_CODE_SHARE = 0.2
#: The codes that each year adds to a visit: passing symptoms, and any other condition. Both are
#: about 8% of the usual number.
_DRIFT_SYMPTOMS, _DRIFT_OTHERS = 0.02, 0.07


def changing_habits(chart: Chart, hospital: Hospital, rng: Rng) -> None:
    days = chart.columns("visit")["day"]
    if hospital.has(Scenario.NEW_CODE):
        used = (days >= _NEW_CODE_FROM) & chance(rng, _NEW_CODE_SHARE, len(days))
        chart.diagnose(np.flatnonzero(used), vocabulary().new_code)
    if hospital.has(Scenario.DRIFT):
        years = np.maximum(days - FIRST_DAY, 0) / YEAR
        at = repeated(rng, _DRIFT_SYMPTOMS * years)
        chart.diagnose(at, hospital.code_any(rng, PASSING, len(at)))
        at = repeated(rng, _DRIFT_OTHERS * years)
        chart.diagnose(at, hospital.other_conditions(rng, len(at)))
