"""Reduces tensors in the host's memory with NumPy, on a view of them, so that no TensorFlow op runs."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tapemagic.trace import Spread

Array = np.ndarray[Any, Any]
_FEW_ELEMENTS, _FEW_ROWS = 16, 512
_UNTHREADED = 10_000
_FLOAT32 = np.dtype(np.float32)


def norm(array: Array) -> float:
    array = widened(array)
    square = abs(_squares(array).item())
    if is_exact(square):
        return math.sqrt(square)
    with np.errstate(all="ignore"):
        sizes = np.abs(array).astype(np.float64)
        largest = float(sizes.max(initial=0.0))
        return largest * float(np.linalg.norm(sizes / largest)) if 0 < largest < math.inf else largest


def count_non_finite(arrays: Iterable[Array]) -> int:
    """For many elements a sum of squares is the quickest look. Only where that overflows is each tested."""
    count = 0
    for array in arrays:
        if array.size <= _FEW_ELEMENTS and array.itemsize >= 4:
            count += not all(map(cmath.isfinite, array.ravel().tolist()))
        elif not (array.dtype == _FLOAT32 and math.isfinite(np.vdot(array, array))):
            wide = widened(array)
            count += not (cmath.isfinite(_squares(wide)) or np.isfinite(wide).all())
    return count


def _squares(array: Array) -> Any:
    """BLAS gives a long float64 vector to threads, which then spin on cores that the step needs."""
    if array.size <= _UNTHREADED or array.dtype == _FLOAT32:
        return np.vdot(array, array)
    flat = array.ravel()
    with np.errstate(all="ignore"):
        return np.sum([np.vdot(each, each) for each in np.array_split(flat, len(flat) // _UNTHREADED + 1)])


def is_exact(sum_of_squares: float) -> bool:
    """Otherwise the squares may have left the type's range."""
    return 1e-25 < sum_of_squares < math.inf


def total(array: Array) -> float:
    if array.ndim == 0:
        return float(array.real)
    with np.errstate(all="ignore"):
        return float(array.real.astype(np.float64).sum())


def spread(array: Array) -> Spread:
    with np.errstate(all="ignore"):
        array = widened(np.abs(array) if array.dtype.kind == "c" else array)
        low, high = float(array.min()), float(array.max())
        if math.isfinite(low) and math.isfinite(high):
            return Spread(False, False, low, high)
        finite = array[np.isfinite(array)]
        extremes = (float(finite.min()), float(finite.max())) if finite.size else (None, None)
        return Spread(math.isnan(low), bool(np.isinf(array).any()), *extremes)


def all_rows(matrix: Array, test: Callable[[Array], Array]) -> Array:
    """For each column, whether every row passes. As a rule a few rows settle nearly all columns."""
    with np.errstate(all="ignore"):
        passes = np.asarray(test(widened(matrix[:: len(matrix) // _FEW_ROWS | 1])).all(axis=0))
        if len(matrix) > _FEW_ROWS and passes.any():
            passes[passes] = test(widened(matrix[:, passes])).all(axis=0)
    return passes


def summed_rows(rows: Array, indices: Array) -> Array:
    distinct, places = np.unique(indices, return_inverse=True)
    if len(distinct) == len(rows):
        return rows
    summed = np.zeros((len(distinct), *rows.shape[1:]), rows.dtype)
    with np.errstate(all="ignore"):
        np.add.at(summed, places, rows)
    return summed


def widened(array: Array) -> Array:
    return array.astype(np.float32) if array.dtype.itemsize < 4 else array
