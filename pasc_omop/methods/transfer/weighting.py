"""One class at one site: who is comparable, and how much each patient counts for a target."""

import numpy as np

from pasc_omop.methods.arrays import Floats, Integers
from pasc_omop.methods.transfer.cells import Cells, coarse_size, is_binary
from pasc_omop.methods.transfer.gaps import Status
from pasc_omop.methods.transfer.solvers import fit_logistic, fit_tilts

INTERCEPT_PENALTY = 0.01
LEAST_PROPENSITY = 0.01
LEAST_ARM = 5  # patients, before and after weighting; fewer cannot show their own variance
LEAST_SUPPORT = 0.8  # the share of the class that each weighted arm must stand for
# How far a tilted mean may stay from the target's: a share for 0/1 columns, otherwise SDs.
MOST_SHARE_GAP, MOST_MEAN_GAP = 0.25, 0.5


def ridge(columns: int) -> Floats:
    """Return the penalties of a design whose first column is the intercept."""
    return np.append(INTERCEPT_PENALTY, np.ones(columns - 1))


def size_status(cells: Cells, least_count: int) -> Status:
    """Say whether both arms are large enough to fit anything."""
    if len(cells.counts) == 0:
        return Status.EMPTY_CLASS
    small = (cells.arms @ cells.counts).min() < max(least_count, LEAST_ARM)
    return Status.SMALL_ARM if small else Status.OK


class Weighting:
    """The propensity model of cells that passed `size_status`, and the weights made from it."""

    def __init__(self, cells: Cells, least_count: int) -> None:
        self.cells = cells
        self.coarse_size = coarse_size(cells, least_count)
        self._least_arm = max(least_count, LEAST_ARM)
        self.means = cells.mean(cells.design)
        self.spread = np.sqrt(cells.mean((cells.design - self.means) ** 2))
        # On this scale one penalty suits every column, whatever its unit.
        self._binary = is_binary(cells.design)
        self.centre = np.where(self._binary, 0, self.means)
        self.scale = np.where(self._binary | (np.ptp(cells.design, axis=0) == 0), 1, self.spread)
        self.design = np.column_stack(
            [np.ones(len(cells.counts)), (cells.design - self.centre) / self.scale]
        )
        exposed = (cells.exposed * cells.counts)[None]
        fit = fit_logistic(self.design, exposed, cells.counts, ridge(self.design.shape[1]))
        self.propensity = np.clip(fit.fitted[0], LEAST_PROPENSITY, 1 - LEAST_PROPENSITY)
        self._inverse = cells.arms / np.stack([1 - self.propensity, self.propensity])
        self.own = self._arm_weights(np.ones((1, len(cells.counts))))[0]
        # Inverse propensities add up to the class in each arm, less those whom the arm lacks.
        self.support = cells.mean(self._inverse.T)
        noise = np.sqrt(cells.mean((self._inverse * (self._inverse - 1)).T) / cells.counts.sum())
        self.status = Status(int(self._weight_status(self.own)))
        if np.any(self.support + 2 * noise < LEAST_SUPPORT):
            self.status = Status.NO_OVERLAP

    def towards(self, means: Floats) -> tuple[Floats, Integers]:
        """Return a patient's weight, (targets, arms, cells), and each target's status."""
        wanted, design = (means - self.centre) / self.scale, self.design[:, 1:]
        shares = fit_tilts(design, self.cells.counts, wanted).fitted
        weights = self._arm_weights(shares / self.cells.counts)
        allowed = np.where(self._binary, MOST_SHARE_GAP, MOST_MEAN_GAP)
        unlike = np.any(np.abs(shares @ design - wanted) > allowed, axis=1)
        return weights, np.where(unlike, Status.UNLIKE_TARGET, self._weight_status(weights))

    def effective_size(self, weights: Floats) -> Floats:
        """Return Kish's effective number of patients, for weights that sum to 1."""
        size: Floats = 1 / (weights**2 @ self.cells.counts)
        return size

    def _arm_weights(self, tilts: Floats) -> Floats:
        # The floor keeps an arm defined when a far target's tilt underflows in all of it.
        weights = np.maximum(tilts, 1e-100)[:, None, :] * self._inverse
        scaled: Floats = weights / (weights @ self.cells.counts)[..., None]
        return scaled

    def _weight_status(self, weights: Floats) -> Integers:
        small = self.effective_size(weights).min(axis=-1) < self._least_arm - 1e-9
        return np.where(small, Status.SMALL_WEIGHTED_ARM, Status.OK)
