"""Reduces tensors on their own device, in a type that it has, and fetches the results together."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import tensorflow as tf

from tapemagic.tf import internals, muting
from tapemagic.tf.internals import Tensor
from tapemagic.tf.measure.on_host import Array, is_exact
from tapemagic.trace import Spread

_T_co = TypeVar("_T_co", covariant=True)
_AXIS_TYPE = ("Tidx", tf.int32.as_datatype_enum)


@dataclass(slots=True)
class Pending(Generic[_T_co]):
    """A few scalars, or one short vector, that are still on the device, and what to make of them."""

    parts: Sequence[Tensor]
    read: Callable[[Array], _T_co]


@contextlib.contextmanager
def beside(tensor: Tensor) -> Iterator[None]:
    """Ops run on the tensor's device, and neither we nor any tape record them."""
    with muting.muted(), tf.device(tensor.device):
        yield


def fetch(measured: Sequence[object]) -> list[Any]:
    """Replaces each pending result by its value, and waits for each device once."""
    results: list[Any] = list(measured)
    groups = defaultdict(list)
    for position, each in enumerate(results):
        if type(each) is Pending:
            groups[each.parts[0].device, internals.dtype_code(each.parts[0])].append(position)
    for positions in groups.values():
        positions.sort(key=lambda position: internals.shape_of(results[position].parts[0]))  # scalars first
        joined = _joined([part for position in positions for part in results[position].parts])
        numbers, end = np.ravel(internals.array_view(joined)), 0
        for position in positions:
            pending, start = results[position], end
            end += len(pending.parts) * math.prod(internals.shape_of(pending.parts[0]))
            results[position] = pending.read(numbers[start:end])
    return results


def _joined(parts: Sequence[Tensor]) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    vectors = [each for each in parts if internals.shape_of(each)]
    if scalars := parts[: len(parts) - len(vectors)]:
        vectors.insert(0, _run("Pack", scalars, "N", len(scalars), "axis", 0))
    if len(vectors) == 1:
        return vectors[0]
    return _run("ConcatV2", [*vectors, _axes(0)], "N", len(vectors), *_AXIS_TYPE)


def norm(tensor: Tensor, may_hold: bool) -> Pending[float]:
    """Where the squares leave the type's range, the largest element stands for the norm.

    If the tensor may be held until the fetch, that element is looked for only then, and as a rule never.
    """
    values = widened(tensor)
    if not internals.shape_of(values):
        return Pending([values], lambda numbers: abs(numbers.item()))
    held = tensor if may_hold else None

    def read(numbers: Array) -> float:
        half_square, *extremes = numbers.tolist()
        if is_exact(2 * half_square) or math.isnan(half_square):
            return math.sqrt(2 * half_square)
        low, high = extremes or fetch([Pending(_extremes(widened(held)), np.ndarray.tolist)])[0]
        return float(max(0.0, -low, high))

    return Pending([_run("L2Loss", [values]), *(() if may_hold else _extremes(values))], read)


def _extremes(values: Tensor) -> list[Tensor]:
    return [_reduced("Min", values), _reduced("Max", values)]


def total(tensor: Tensor) -> Pending[float]:
    return Pending([_reduced("Sum", widened(tensor, "Real"))], lambda sums: sums.item())


def spread(tensor: Tensor) -> Pending[Spread]:
    def read(numbers: Array) -> Spread:
        has_nan, has_inf, low, high = numbers.tolist()
        return Spread(bool(has_nan), bool(has_inf), *((low, high) if low <= high else (None, None)))

    with beside(tensor):
        values = widened(tensor)
        finite = tf.math.is_finite(values)
        flags = [tf.reduce_any(test(values)) for test in (tf.math.is_nan, tf.math.is_inf)]
        low = tf.reduce_min(tf.where(finite, values, tf.constant(math.inf, values.dtype)))
        high = tf.reduce_max(tf.where(finite, values, tf.constant(-math.inf, values.dtype)))
        return Pending([*(tf.cast(each, values.dtype) for each in flags), low, high], read)


def digest(tensor: Tensor) -> Tensor:
    """A sum of its bits, each word with a weight of its own. Only the host has a kernel for a real hash."""
    with beside(tensor):
        words = tf.reshape(tf.bitcast(tensor, tf.uint16 if tensor.dtype.size < 4 else tf.uint32), [-1])
        weights = tf.range(1, 2 * words.shape[0], 2, dtype=tf.int64) if words.shape[0] else 0
        return tf.reduce_sum(tf.cast(words, tf.int64) * weights)


def merged_rows(values: Tensor, indices: Tensor) -> Tensor:
    """Sums the rows with equal indices. Unlike `unique`, it needs no shape from the device."""
    with beside(values):
        order = tf.argsort(indices)
        ordered = tf.gather(indices, order)
        is_new = tf.cast(ordered[1:] != ordered[:-1], ordered.dtype)
        places = tf.cumsum(tf.concat([tf.zeros_like(ordered[:1]), is_new], 0))
        return tf.math.unsorted_segment_sum(tf.gather(values, order), places, tf.size(indices))


def widened(tensor: Tensor, from_complex: str = "ComplexAbs") -> Tensor:
    """Real, and of 32 bits at least. Not every device has 64."""
    dtype = tensor.dtype
    if dtype.is_complex:
        return _run(from_complex, [tensor], "Tout", dtype.real_dtype.as_datatype_enum)
    if dtype.size >= 4:
        return tensor
    types = ("SrcT", dtype.as_datatype_enum, "DstT", tf.float32.as_datatype_enum, "Truncate", False)
    return internals.run_unseen("Cast", [tensor], types, 1, tensor.device)[0]


def _reduced(op: str, values: Tensor) -> Tensor:
    rank = len(internals.shape_of(values))
    return _run(op, [values, _axes(range(rank))], "keep_dims", False, *_AXIS_TYPE) if rank else values


def _axes(axes: int | range) -> Tensor:
    return internals.tensor_on(np.array(axes, np.int32), "/device:CPU:0")


def _run(op: str, inputs: Sequence[Tensor], *attrs: object) -> Tensor:
    """For the ops of every step. TensorFlow's Python wrappers take several times as long as the op."""
    first = inputs[0]
    return internals.run_unseen(op, inputs, ("T", internals.dtype_code(first), *attrs), 1, first.device)[0]
