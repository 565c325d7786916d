"""The prevalence, and how often a flag is right. Both are worked out from released counts alone."""

from dataclasses import dataclass
from math import hypot, sqrt
from typing import Literal

from pydantic import BaseModel, Field

from pasc_omop.disclosure import Released
from pasc_omop.methods.evaluation import Z_95, Interval

#: With fewer coded people than this, the training site's sensitivity is used if it had more.
_ENOUGH_CODED = 100
#: A model that adds less than this to the false positives, even among the coded, finds nothing.
_LEAST_GAIN = 0.05


class Detection(BaseModel):
    """How often the people with a Long COVID code are over the threshold."""

    people: int = Field(ge=1)
    #: After entry.
    sensitivity: float = Field(ge=0, le=1)
    #: In as many historical windows.
    false_positive_rate: float = Field(ge=0, le=1)

    @property
    def gain(self) -> float:
        return self.sensitivity - self.false_positive_rate


@dataclass(frozen=True)
class Prevalence:
    interval: Interval
    detection: Detection | None
    #: Whose coded people gave the sensitivity. With nobody's it is taken as 1.
    measured_at: Literal["this site", "the training site", "nowhere"]


def detection(counts: Released) -> Detection | None:
    """Return what the table `prevalence` says of this site's coded people, if it says enough."""
    coded, everyone = (counts.where(comparison=name).row for name in ("coded", "equal_windows"))
    rates = (row["false_alarm_share"] for row in (coded, everyone))
    rate = next((rate for rate in rates if rate is not None), None)
    if coded["share"] is None or rate is None:
        return None
    return Detection(people=coded["people"], sensitivity=coded["share"], false_positive_rate=rate)


def corrected_prevalence(counts: Released, trained: Detection | None) -> Prevalence | None:
    """Divide everyone's excess over history by that of the coded, as Rogan and Gladen (1978) do.

    The coded are taken to stand for all who are ill. They are the more ill, so this is a lower
    bound. Their own false positive rate is used, since they were under more care before 2020 too.
    """
    everyone, local = counts.where(comparison="equal_windows").row, detection(counts)
    if (excess := everyone["corrected"]) is None:
        return None
    is_local = local and local.people >= min(_ENOUGH_CODED, trained.people if trained else 0)
    used = local if is_local else trained
    gain, variance, shared = 1 - everyone["false_alarm_share"], 0.0, 0.0
    if used:
        sampling = sum(rate * (1 - rate) for rate in (used.sensitivity, used.false_positive_rate))
        noise = (sampling + 3 * counts.rounding_variance / used.people) / used.people
        if used.gain - Z_95 * sqrt(noise) >= _LEAST_GAIN:
            # This site's coded people are in both excesses, which then rise and fall together.
            gain, variance, shared = (
                used.gain,
                noise,
                bool(is_local) * sampling / everyone["people"],
            )
        elif used.people < _ENOUGH_CODED:
            used = None
        else:
            return None
    if gain < _LEAST_GAIN:
        return None
    share, error = excess / gain, (everyone["corrected_upper"] - excess) / Z_95
    margin = Z_95 * sqrt(max(error**2 + share**2 * variance - 2 * share * shared, 0)) / gain
    return Prevalence(
        _shares(share, share - margin, share + margin),
        used,
        "nowhere" if not used else "this site" if is_local else "the training site",
    )


def ppv_uncoded(counts: Released, prevalence: Prevalence | None) -> Interval | None:
    """Estimate the share of the flagged with no code who have Long COVID, from the table `flags`.

    The false flags are as many as historical scores raise, among the people who are not ill. No
    record says how many of those were also given the code. The limits are none, and as many as
    of the true flags; the estimate is halfway.
    """
    row = counts.row
    flags, uncoded, historical = (row[f"{n}_flags"] for n in ("study", "uncoded", "historical"))
    if prevalence is None or None in (flags, uncoded, historical):
        return None
    false = historical * (1 - prevalence.interval.estimate)
    relative = sqrt(historical + counts.rounding_variance) / historical

    def limit(among: int, side: int) -> float:
        error = false / among * hypot(relative, 1 / sqrt(among))
        return _share(1 - false / among + side * Z_95 * error)

    return _shares((limit(uncoded, 0) + limit(flags, 0)) / 2, limit(uncoded, -1), limit(flags, 1))


def _share(value: float) -> float:
    return min(max(value, 0.0), 1.0)


def _shares(*values: float) -> Interval:
    return Interval(*(round(_share(value), 4) for value in values))
