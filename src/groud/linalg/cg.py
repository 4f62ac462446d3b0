"""Preconditioned conjugate gradients for many right-hand sides at once."""

from collections.abc import Callable

import numpy as np

from groud.arrays import Floats

Operator = Callable[[Floats], Floats]
MOST_STEPS = 5000


def conjugate_gradients(
    apply: Operator,
    precondition: Operator,
    rhs: Floats,
    tolerance: float,
    most_steps: int = MOST_STEPS,
) -> tuple[Floats, bool]:
    """Solve for each column of `rhs`; also say whether all reached the relative tolerance."""
    solution = np.zeros_like(rhs)
    residual = rhs.copy()
    direction = precondition(residual)
    energy = _column_dots(residual, direction)
    # A column that the preconditioner projects away leaves only rounding, of either sign.
    goal = np.maximum(tolerance**2 * energy, 1e-26 * _column_dots(rhs, rhs))
    for _ in range(most_steps):
        unfinished = energy > goal
        if not unfinished.any():
            return solution, True
        image = apply(direction)
        step = _ratio(energy, _column_dots(direction, image)) * unfinished
        solution += step * direction
        residual -= step * image
        smoothed = precondition(residual)
        energy, previous = _column_dots(residual, smoothed), energy
        direction *= _ratio(energy, previous) * unfinished
        direction += smoothed
    return solution, False


def _column_dots(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", left, right))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.asarray(np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0))
