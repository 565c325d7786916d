"""The adult study's settings. A default is the paper's unless its comment says otherwise."""

from datetime import date
from itertools import pairwise
from typing import Literal, Self

from pydantic import Field, model_validator

from pasc_omop.options import Options
from pasc_omop.phenotyping.settings import PhenotypeSettings

Flag = Literal["since_infection", "highest_score"]


class Definition(Options):
    """What a feature means. A model carries these, and scores with its own."""

    window_days: int = Field(100, ge=1, le=1000)
    blackout_days_before: int = Field(7, ge=0, le=1000)
    blackout_days_after: int = Field(28, ge=0, le=1000)
    #: Ours. A diagnosis that recurs twice within so many days each time is no new infection.
    repeat_days: int = Field(90, ge=0, le=1000)
    #: The first count of each bin above the lowest: 0-2, 3-10 and 11 or more days.
    visit_day_bins: tuple[int, ...] = Field((3, 11), min_length=1, max_length=20)
    age_bin_years: int = Field(10, ge=2, le=100)

    @model_validator(mode="after")
    def _bins_rise(self) -> Self:
        if any(low >= high for low, high in pairwise((0, *self.visit_day_bins))):
            raise ValueError("visit_day_bins must rise from 1 or more, as in [3, 11].")
        return self


class Boosting(Options):
    """The number of trees, and XGBoost's parameters under their own names."""

    trees: int = Field(400, ge=1, le=10_000)
    max_depth: int = Field(12, ge=1, le=30)
    learning_rate: float = Field(0.09, gt=0, le=1)
    gamma: float = Field(0.4, ge=0)
    subsample: float = Field(0.9, gt=0, le=1)
    colsample_bytree: float = Field(0.1, gt=0, le=1)
    #: The authors' 0 lets a leaf, and so the model file, describe one patient. By default a
    #: leaf holds at least the site's least count of people.
    min_child_weight: float | None = Field(None, ge=0)


class AdultSettings(PhenotypeSettings, Definition):
    start: date = Field(date(2020, 1, 1), ge=date(2000, 1, 1))
    step_days: int = Field(30, ge=1, le=1000)
    min_age: int = Field(18, ge=1, le=120)
    historical_start: date = Field(date(2018, 1, 1), ge=date(2000, 1, 1))
    historical_end: date = date(2019, 12, 31)
    #: Different days with a Long COVID code, or with a clinic visit, that make a label.
    label_days: int = Field(2, ge=1)
    #: Ours is the labelled people's own windows. The paper's is "any".
    unlabelled_windows: Literal["matched", "any"] = "matched"
    #: The paper has 1. More make the model depend less on who was drawn.
    unlabelled_per_labelled: int = Field(5, ge=1, le=100)
    #: N3C's 25,000 of 2,061,673,837 condition rows.
    roll_up_share: float = Field(25_000 / 2_061_673_837, ge=0, le=1)
    #: Ours. At a small site the share alone would ask for less than one row.
    roll_up_floor: int = Field(50, ge=1)
    #: The authors' code sums a concept's descendants; their paper counts its own rows.
    roll_up_counts_descendants: bool = False
    #: Ours. A concept that was hardly recorded in the historical period is no feature.
    drop_new_concepts: bool = True
    features: int = Field(200, ge=1, le=2000)
    #: Ours, as is the next. With this many labelled people to a fold, one fold measures accuracy.
    holdout_labelled: int = Field(2000, ge=1)
    min_labelled: int = Field(40, ge=20)
    #: The paper's is "highest_score": any window at or over the one threshold. The default is ours
    #: in training, and in scoring the model's own.
    flag: Flag | None = None
    #: A window is flagged from the score at which this share of such windows is beyond history's.
    flag_excess: float = Field(0.45, gt=0, lt=1)
    #: In place of the Youden threshold in training, and of the model's own in scoring. Unless
    #: `flag` is set, it brings the paper's.
    threshold: float | None = Field(None, gt=0, lt=1)
    boosting: Boosting = Boosting()

    @model_validator(mode="after")
    def _periods_in_order(self) -> Self:
        if not self.historical_start <= self.historical_end < self.start:
            raise ValueError("historical_start, historical_end and start must be in that order.")
        if self.step_days > self.window_days:
            raise ValueError("step_days is over window_days, so some days would be in no window.")
        return self

    def flag_or(self, default: Flag) -> Flag:
        return self.flag or ("highest_score" if self.threshold else default)
