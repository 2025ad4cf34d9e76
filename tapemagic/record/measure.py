"""Reduces eager tensors to a few numbers with NumPy, so that no TensorFlow op runs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tensorflow as tf

from tapemagic.record import internals
from tapemagic.record.internals import Tensor
from tapemagic.trace import Spread

_Array = np.ndarray[Any, Any]
_NUMERIC = frozenset(
    each.as_datatype_enum
    for each in (tf.float16, tf.bfloat16, tf.float32, tf.float64, tf.complex64, tf.complex128)
)


def norm(gradient: object) -> float | None:
    """The L2 norm. It is NaN or Inf only if an element is, and zero only if all are."""
    array = _summed_rows(gradient) if isinstance(gradient, tf.IndexedSlices) else array_of(gradient)
    if array is None:
        return None
    if array.dtype.itemsize < 4:
        array = array.astype(np.float32)
    square = abs(np.vdot(array, array).item())
    if 1e-25 < square < math.inf:
        return math.sqrt(square)
    with np.errstate(all="ignore"):  # the squares may have left the type's range
        sizes = np.abs(array).astype(np.float64)
        largest = float(sizes.max(initial=0.0))
        return largest * float(np.linalg.norm(sizes / largest)) if 0 < largest < math.inf else largest


def is_finite(tensor: object) -> bool:
    size = norm(tensor)
    return size is None or math.isfinite(size)


def total(tensor: object) -> float | None:
    """The sum, which is what a tape differentiates when the target is not a scalar."""
    array = array_of(tensor)
    if array is None:
        return None
    if array.ndim == 0:
        return float(array.real)
    with np.errstate(all="ignore"):
        return float(array.real.astype(np.float64).sum())


def spread(tensor: object) -> Spread | None:
    array = array_of(tensor)
    if array is None or not array.size:
        return None
    with np.errstate(all="ignore"):
        array = np.abs(array) if array.dtype.kind == "c" else array
        array = array.astype(np.float32) if array.dtype.itemsize < 4 else array
        low, high = float(array.min()), float(array.max())
        if math.isfinite(low) and math.isfinite(high):
            return Spread(False, False, low, high)
        finite = array[np.isfinite(array)]
        extremes = (float(finite.min()), float(finite.max())) if finite.size else (None, None)
        return Spread(math.isnan(low), bool(np.isinf(array).any()), *extremes)


def array_of(tensor: object) -> _Array | None:
    """A view of a floating eager tensor, or of the values of a ragged or sparse one."""
    if type(tensor) is not internals.EagerTensor:
        if isinstance(tensor, tf.RaggedTensor | tf.SparseTensor):
            return array_of(tensor.values)
        return None
    return np.asarray(internals.array_view(tensor)) if internals.dtype_code(tensor) in _NUMERIC else None


def _summed_rows(slices: Tensor) -> _Array | None:
    rows = array_of(slices.values)
    if rows is None or type(slices.indices) is not internals.EagerTensor:
        return None
    distinct, places = np.unique(internals.array_view(slices.indices), return_inverse=True)
    if len(distinct) == len(rows):
        return rows
    summed = np.zeros((len(distinct), *rows.shape[1:]), rows.dtype)
    with np.errstate(all="ignore"):
        np.add.at(summed, places, rows)
    return summed
