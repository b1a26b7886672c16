"""L-BFGS in NumPy, since a school's computer need not have SciPy."""

from collections import deque
from collections.abc import Callable

from affectd.scoring.metrics import Array

_STEPS, _HALVINGS, _MEMORY = 60, 12, 8
_SETTLED = 1e-4  # the share of the loss that three steps must gain, to go on


def minimise(loss: Callable[[Array], tuple[float, Array]], start: Array, scales: Array) -> Array:
    """Returns a point near a minimum. `loss` gives the value and the gradient.

    `scales` is a rough inverse of the curvature along each axis.
    """
    point, (value, slope) = start, loss(start)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    values = deque([value], maxlen=4)
    for _ in range(_STEPS):
        step = -_newton_step(slope, history, scales)
        step /= max(1, abs(step).max())
        for _ in range(_HALVINGS):
            new_value, new_slope = loss(point + step)
            if new_value < value + 1e-4 * (slope @ step):
                break
            step /= 2
        else:
            break
        if (bend := float(step @ (new_slope - slope))) > 1e-12:
            history.append((step, new_slope - slope, bend))
        point, value, slope = point + step, new_value, new_slope
        values.append(value)
        if len(values) == values.maxlen and values[0] - value < _SETTLED * value:
            break
    return point


def _newton_step(slope: Array, history: deque[tuple[Array, Array, float]], scales: Array) -> Array:
    parts = []
    for step, change, bend in reversed(history):
        parts.append(step @ slope / bend)
        slope = slope - parts[-1] * change
    direction: Array = slope * scales
    if history:
        _, change, bend = history[-1]
        direction *= bend / (change @ (change * scales))
    for (step, change, bend), part in zip(history, reversed(parts), strict=True):
        direction += step * (part - change @ direction / bend)
    return direction
