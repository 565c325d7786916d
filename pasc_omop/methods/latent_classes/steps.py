"""Each optimiser run's next step, from the network's totals. Every array has runs on axis 0.

Steps are measured in whitened parameters, in which the complete-data information is the identity:
there EM's step is the gradient, and the observed information has eigenvalues of at most about 1.
"""

import numpy as np

from pasc_omop.methods.arrays import Flags, Floats
from pasc_omop.methods.latent_classes.arrays import angle_of, probability_of, unpack
from pasc_omop.methods.network import Arrays

_LEAST_CURVATURE = 1e-6
MEMORY = 8


def whitening(sums: Arrays) -> Floats:
    """Return the root of each parameter's complete-data information (for slopes, a bound)."""
    covariates = sums["gradient"].shape[2] - sums["asked"].shape[2]
    slopes = np.repeat(sums["class_sizes"][..., None], covariates, axis=2)
    return np.sqrt(np.concatenate([4 * sums["asked"], slopes], axis=2) + 0.1)


def em_step(parameters: Floats, sums: Arrays) -> Floats:
    """Return EM's change of the angles, and a cautious gradient step for the slopes."""
    questions = sums["asked"].shape[2]
    step = sums["gradient"] / whitening(sums) ** 2
    angles = parameters[..., :questions]
    probability = probability_of(angles)
    moved = angle_of(probability + step[..., :questions] * np.sin(2 * angles))
    step[..., :questions] = (moved - angle_of(probability)) * np.sign(np.sin(2 * angles))
    return step


def newton_step(sums: Arrays, free: Flags, radius: Floats) -> tuple[Floats, Floats, Floats]:
    """Return a Newton step no longer than about `radius`, its expected gain, and its length."""
    scale = (free / whitening(sums)).reshape(len(radius), -1)
    information = -unpack(sums["hessian"]) * scale[:, None] * scale[..., None]
    curvature, axes = np.linalg.eigh(information)
    slope = ((sums["gradient"].reshape(scale.shape) * scale)[:, None] @ axes)[:, 0]
    # The absolute curvature sends a run away from a saddle point, which Newton's would seek.
    shifted = np.abs(curvature) + _LEAST_CURVATURE
    for _ in range(4):
        move = slope / shifted
        length = np.linalg.norm(move, axis=1)
        excess = np.maximum(length / radius - 1, 0)
        shifted += (excess * length**2 / (np.vecdot(move, move / shifted) + 1e-300))[:, None]
    move = slope / shifted
    gain = np.vecdot(move, slope - curvature * move / 2)
    step = (axes @ move[..., None])[..., 0] * scale
    return step.reshape(sums["gradient"].shape), gain, np.linalg.norm(move, axis=1)


def secant_step(
    parameters: Floats, sums: Arrays, moves: Floats, changes: Floats, radius: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the same for a limited-memory BFGS step that improves on EM's.

    `moves` are the latest steps, newest first, and `changes` are the falls in EM's step that
    they brought. Both are (starts, MEMORY, classes, width), and zero where there is none yet.
    """
    scale = whitening(sums).reshape(len(radius), -1)
    slope = em_step(parameters, sums).reshape(scale.shape) * scale
    moves, changes = (
        history.reshape(len(radius), MEMORY, -1).swapaxes(0, 1) * scale
        for history in (moves, changes)
    )
    bend = np.vecdot(moves, changes)
    usable = bend > _LEAST_CURVATURE * np.vecdot(moves, moves) + 1e-300
    inverse = np.divide(1, bend, out=np.zeros_like(bend), where=usable)
    move, weights = slope.copy(), np.zeros_like(bend)
    for age in range(MEMORY):
        weights[age] = inverse[age] * np.vecdot(moves[age], move)
        move -= weights[age, :, None] * changes[age]
    move *= np.clip(bend[0] / (np.vecdot(changes[0], changes[0]) + 1e-300), 1, 4)[:, None]
    for age in reversed(range(MEMORY)):
        move += (weights[age] - inverse[age] * np.vecdot(changes[age], move))[:, None] * moves[age]
    # Where the surface curved upwards in the last step, stride on along it, away from the saddle.
    onwards = slope + 4 * moves[0] * np.sign(np.vecdot(moves[0], slope))[:, None]
    move = np.where(bend[0, :, None] < 0, onwards, move)
    length = np.linalg.norm(move, axis=1)
    part = radius / np.maximum(length, radius)
    gain = np.vecdot(move, slope) * part * (1 - part / 2)
    return (move * part[:, None] / scale).reshape(parameters.shape), gain, length * part
