"""The demand report's drawings: a funnel of negative controls, by the name of its site."""

from collections.abc import Mapping

from pasc_omop.analyses.plan import Plan
from pasc_omop.disclosure import Released


def draw(plan: Plan, tables: Mapping[str, Released]) -> dict[str, str]:
    from pasc_omop.reports import figures

    return figures.funnels(
        tables["effects"].where(negative_control=True, estimator="transfer"),
        tables["calibration"].where(estimator="transfer"),
    )
