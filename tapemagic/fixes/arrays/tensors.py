"""The trial's use of TensorFlow. Importing this module imports it."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import backprop

from tapemagic.source.values import is_a

MODULE = tf
_NO_NEGATIVE_INDEX = ("GatherV2", "GatherNd", "Transpose")


def is_tensor(value: object) -> bool:
    return is_a(value, (tf.Tensor, tf.Variable))


def is_dtype(value: object) -> bool:
    is_numpys = type(value) is type and value.__module__ == "numpy" and issubclass(value, np.generic)
    return is_numpys or value is float or is_a(value, (tf.DType, np.dtype))


def tensors_in(value: object) -> list[Any]:
    return list(filter(is_tensor, tf.nest.flatten(value)))


def as_tensor(value: Any, dtype: str | None = None) -> Any:
    """`dtype` applies only to floats."""
    array = np.array(value)
    return tf.constant(array.astype(dtype) if dtype and array.dtype.kind == "f" else array)


def apart(work: Callable[[], None]) -> None:
    """Tapes, graphs and NumPy's error state belong to a thread, so a new one has none of the user's."""

    def quietly() -> None:
        # A GPU rounds products coarsely, and lets an index out of range pass.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), tf.device("/CPU:0"):
            work()

    with ThreadPoolExecutor(1) as thread:
        thread.submit(quietly).result()


def difference(new: Any, old: Any, dtype: str, operands: Sequence[Any]) -> str | None:
    """How the new value differs from the old, in words."""
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return next(
            filter(
                None, (difference(one, other, dtype, operands) for one, other in zip(new, old, strict=True))
            ),
            None,
        )
    got, wanted = np.asarray(new), np.asarray(old)
    if got.shape != wanted.shape or isinstance(new, list | tuple) or isinstance(old, list):
        return "gives another shape"
    if is_tensor(new) and got.dtype.name not in (dtype, wanted.dtype.kind != "f" and wanted.dtype.name):
        return "gives another dtype"
    tolerance = max(3e-5, 4 * float(np.finfo(dtype).eps))
    # Values that cancel, as in the mean of centred data, leave only the rounding of the operands.
    rounding = 1e-6 * min(1, max(map(_largest, tensors_in(operands)), default=0))
    margin = max(tolerance * _largest(wanted) / 4, rounding)
    return None if np.allclose(got, wanted, tolerance, margin, equal_nan=True) else "gives other values"


def _largest(values: Any) -> float:
    sizes = np.abs(np.asarray(values, float))
    return float(np.max(sizes, initial=0, where=np.isfinite(sizes)))


def rehearse(step: Callable[..., Any], operands: Sequence[Any], is_compiled: bool = False) -> None:
    """Builds the step in a graph, which raises for shapes that do not fit. A kernel would also log them."""
    eager_only = () if is_compiled else (tf.errors.OperatorNotAllowedInGraphError,)  # such as a loop over it
    with tf.Graph().as_default() as graph, contextlib.suppress(*eager_only):
        step(*tf.nest.map_structure(lambda each: as_tensor(each) if is_tensor(each) else each, operands))
    for op in graph.get_operations():
        indices = tf.get_static_value(op.inputs[1]) if op.type in _NO_NEGATIVE_INDEX else None
        if indices is not None and np.any(indices < 0):
            raise IndexError(op.type)


def has_gradient(step: Callable[..., Any], operands: Sequence[Any], asked: Sequence[Any]) -> bool:
    """Whether the result has one for each float tensor in `asked`. A comparison needs none."""
    sources = {id(each): each for each in tensors_in(asked) if each.dtype.is_floating}
    results = tensors_in(step(*operands))
    if not (sources and results and results[0].dtype.is_floating):
        return bool(results) and (not sources or results[0].dtype.is_bool)

    def of_sources(*watched: Any) -> Any:
        swaps = dict(zip(sources, watched, strict=True))
        return tensors_in(step(*tf.nest.map_structure(lambda each: swaps.get(id(each), each), operands)))

    # A check that is still running would take a call of `GradientTape.gradient` for the user's.
    _, gradients = backprop.make_vjp(of_sources, list(range(len(sources))))(*sources.values())
    return all(each is not None for each in gradients())
