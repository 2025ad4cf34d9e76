"""Says how a hand-written gradient relates to the true one. All arrays are flat, and in float64."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, Any]


class Tolerance(NamedTuple):
    share: float  # of the true gradient's norm
    floor: float = 0.0  # the noise of a gradient whose parts cancel

    def admits(self, written: Array, true: Array) -> bool:
        return norm(written - true) <= self.share * norm(true) + self.floor


def norm(array: Array) -> float:
    return float(np.linalg.norm(array))


def error(written: Array, true: Array) -> float | None:
    return norm(written - true) / norm(true) if true.any() else None


def factor(written: Array, true: Array, tolerance: Tolerance) -> float | None:
    """The constant by which it is off. One number is a multiple of any other, so there only a sign counts."""
    if not (true.any() and written.any()):
        return None
    fitted = float(np.vdot(true, written).real / np.vdot(true, true).real)
    is_telling = np.count_nonzero(true) > 1 or abs(fitted + 1) < tolerance.share
    return fitted if is_telling and norm(written - fitted * true) <= tolerance.share * norm(written) else None


def smooth(true: Array, nearby: Sequence[Array]) -> Array:
    """The elements whose slope is the same on both sides. At a kink, any value between them is right."""
    slopes = np.stack([true, *nearby])
    with np.errstate(invalid="ignore"):
        steady: Array = np.abs(slopes - true).max(axis=0) <= 0.02 * np.abs(slopes).max(axis=0)
    return steady & np.isfinite(slopes).all(axis=0)  # type: ignore[no-any-return]


def passes_through(written: Array, upstream: Array, may_mask: bool) -> bool:
    same = np.isclose(written, upstream, rtol=1e-2, atol=0) if written.shape == upstream.shape else None
    return same is not None and bool((same | (may_mask & (written == 0))).all())


def is_clipped(written: Array, true: Array, upstream: Array | None) -> bool:
    """Whether it is right up to a bound on the gradient, or on the slope, and is held back beyond it."""
    if np.iscomplexobj(true):
        return False
    right = np.isclose(written, true, rtol=1e-2, atol=0)
    moving = right & (true != 0)
    if moving.any() and np.allclose(written, true.clip(written.min(), written.max()), rtol=1e-2, atol=0):
        return True
    if upstream is None or upstream.shape != true.shape or right.all() or not moving.any():
        return False
    with np.errstate(all="ignore"):
        slopes, shares = np.abs(true / upstream), (written / true)[~right]
    # A wrong formula is right only here and there.
    is_mostly_right = moving.sum() >= (~right).sum()
    is_held_back = ((shares >= 0) & (shares < 1)).all() and slopes[~right].min() > 1.001 * slopes[
        moving
    ].max()
    return bool(is_mostly_right and is_held_back)
