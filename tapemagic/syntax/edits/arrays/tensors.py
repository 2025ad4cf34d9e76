"""The trial's use of TensorFlow. Importing this module imports it."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from tapemagic.syntax.values import is_a

MODULE = tf


def is_tensor(value: object) -> bool:
    return is_a(value, (tf.Tensor, tf.Variable))


def is_dtype(value: object) -> bool:
    return is_a(value, tf.DType)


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


def difference(new: Any, old: Any, dtype: str) -> str | None:
    """How the new value differs from the old, in words."""
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return next(filter(None, (difference(*pair, dtype) for pair in zip(new, old, strict=True))), None)
    got, wanted = np.asarray(new), np.asarray(old)
    if got.shape != wanted.shape or isinstance(new, list | tuple) or isinstance(old, list):
        return "gives another shape"
    if is_tensor(new) and got.dtype.name not in (dtype, wanted.dtype.kind != "f" and wanted.dtype.name):
        return "gives another dtype"
    tolerance = max(3e-5, 4 * float(np.finfo(dtype).eps))
    scale = np.max(np.abs(wanted[np.isfinite(wanted)].astype(float)), initial=0)
    # Values that cancel, as in the mean of centred data, leave only rounding.
    margin = max(tolerance * scale / 4, 1e-6 * (scale < 1e-6))
    return None if np.allclose(got, wanted, tolerance, margin, equal_nan=True) else "gives other values"


def rehearse(step: Callable[..., Any], operands: Sequence[Any], is_compiled: bool = False) -> None:
    """Builds the step in a graph, which raises for shapes that do not fit. A kernel would also log them."""
    eager_only = () if is_compiled else (tf.errors.OperatorNotAllowedInGraphError,)  # such as a loop over it
    with tf.Graph().as_default(), contextlib.suppress(*eager_only):
        step(*tf.nest.map_structure(lambda each: as_tensor(each) if is_tensor(each) else each, operands))


def has_gradient(step: Callable[..., Any], operands: Sequence[Any], asked: Sequence[Any]) -> bool:
    """Whether the result has one for each float tensor in `asked`."""
    sources = [each for each in tensors_in(asked) if each.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        results = tensors_in(step(*operands))
    targets = [each for each in results if each.dtype.is_floating]
    if not (sources and targets):
        return bool(results) and (not sources or results[0].dtype.is_bool)
    return all(each is not None for each in tape.gradient(targets, sources))
