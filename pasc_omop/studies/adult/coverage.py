"""Whether a site's records are full enough for its scores, and its historical controls, to hold."""

from dataclasses import dataclass

import pandas as pd

#: A share among fewer people than this is too noisy to act on.
_ENOUGH_PEOPLE = 100
#: A historical window is no control if it is less than this part as full as the study's.
_THIN = 0.75
#: Below this part of the training site's fullness, readers are cautioned.
_SPARSE = 0.6


@dataclass(frozen=True)
class Coverage:
    """`windows` has each window_index's people, and those of them whose window is filled."""

    windows: pd.DataFrame

    @property
    def filled_share(self) -> float:
        """The share of the study's windows that have any concept feature."""
        study = self.windows[self.windows["window_index"] >= 0]
        return float(study["filled"].sum() / study["people"].sum())

    @property
    def thin_windows(self) -> list[int]:
        """The historical windows from before the records were complete.

        Observation periods often start before a hospital's records do. Such windows would raise
        no false alarms, and so inflate the corrected prevalence.
        """
        windows = self.windows
        judged = (windows["window_index"] < 0) & (windows["people"] >= _ENOUGH_PEOPLE)
        thin = windows["filled"] < _THIN * self.filled_share * windows["people"]
        return sorted(windows["window_index"][judged & thin].tolist())

    @property
    def historical_windows(self) -> range:
        """From the first historical window that is a control to the last. Never empty."""
        found = set(self.windows["window_index"].tolist()) - set(self.thin_windows)
        controls = [index for index in found if index < 0] or [-1]
        return range(min(controls), max(controls) + 1)

    def is_below(self, part: float, trained_share: float) -> bool:
        large = self.windows["people"].max() >= _ENOUGH_PEOPLE
        return bool(large and self.filled_share < part * trained_share)

    def comparison(self, trained_share: float) -> str:
        return (
            f"Windows here have one of the model's concepts less than {_SPARSE:.0%} as often as at "
            f"the training site, where {trained_share:.0%} had one, so scores are too low. Check "
            "that conditions are mapped to standard concepts, and that concept_ancestor is loaded."
        )

    def cautions(self, trained_share: float) -> list[str]:
        found = [self.comparison(trained_share)] if self.is_below(_SPARSE, trained_share) else []
        if self.thin_windows:
            found.append(
                "Some historical windows are much emptier than the study's, as if the records "
                "began after the observation periods do. They are not used as controls."
            )
        return found
