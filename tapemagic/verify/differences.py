"""Central differences, for a `custom_gradient` function whose body computes outside TensorFlow."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tapemagic.record.graphs.notes import Invocation
from tapemagic.replay.kernels import flat, rounding, widened
from tapemagic.replay.likeness import Array, Tolerance, norm
from tapemagic.tf.internals import Tensor
from tapemagic.verify.sealed import sealed

_DIRECTIONS = 3
_WIDE_STEP, _NARROW_STEP = 1e-6, 4e-3  # for a function that computes in float64, and for one that does not


class Slopes(NamedTuple):
    """Of the results, weighted by their gradients, along a few random directions."""

    written: Array
    true: Array
    noise: float


class Differences:
    def __init__(self, invocation: Invocation, args: Sequence[Tensor], results: Sequence[Tensor]) -> None:
        self._invocation = invocation
        self._results = results
        self._args = [widened(each) for each in args]
        if not self._gives_results():
            self._args = list(args)
        self.is_usable = self._gives_results()

    def along(self, position: int, written: Array, upstream: Sequence[Array]) -> Slopes | None:
        """Each element moves in proportion to its size, so that none crosses zero."""
        if position >= len(self._invocation.args):
            return None  # a variable, which the copy of the function cannot read
        arg = self._args[position]
        start = flat(arg)
        random = np.random.default_rng(0)
        directions = [random.normal(size=arg.shape) for _ in range(_DIRECTIONS)]
        if is_symmetric(arg):
            directions = [each + np.swapaxes(each, -1, -2) for each in directions]
        directions = [each.ravel() * (np.abs(start) if start.any() else 1) for each in directions]
        found = []
        # The function may round its argument or its results to float32, which only the noise shows.
        for step in (_WIDE_STEP, _NARROW_STEP) if arg.dtype is tf.float64 else (_NARROW_STEP,):
            slopes = [
                [self._slope(position, start, size * each, upstream) / size for each in directions]
                for size in (step, 2.5 * step)
            ]
            near, far = np.array(slopes)
            if np.isfinite(slopes).all():
                found.append(
                    Slopes(np.array([written @ each for each in directions]), near, norm(near - far))
                )
                if near.any() and found[-1].noise < 1e-5 * norm(near):
                    break
        return min(
            found, key=lambda each: each.noise / norm(each.true) if each.true.any() else 1, default=None
        )

    def _slope(self, position: int, start: Array, move: Array, upstream: Sequence[Array]) -> float:
        arg, ends = self._args[position], []
        for point in (start + move, start - move):
            moved = tf.constant(point.reshape(arg.shape), arg.dtype)
            ends.append(self._call([*self._args[:position], moved, *self._args[position + 1 :]]))
        if ends[0] is None or ends[1] is None:
            return np.nan
        parts = zip(upstream, ends[0], ends[1], strict=True)
        return sum(float(weights @ (ahead - behind)) for weights, ahead, behind in parts if weights.size) / 2

    def _gives_results(self) -> bool:
        again = self._call(self._args)
        return again is not None and all(
            Tolerance(rounding(real.dtype)).admits(each, flat(real))
            for each, real in zip(again, self._results, strict=True)
        )

    def _call(self, tensors: Sequence[Tensor]) -> list[Array] | None:
        function, shown, kwargs = self._invocation
        numpy_state = np.random.get_state()  # some of SciPy's solvers start from a random vector
        try:
            with warnings.catch_warnings(action="ignore"):
                args = [tensors[at] if each is ... else sealed(each) for at, each in enumerate(shown)]
                results = [
                    flat(each) for each in tf.nest.flatten(sealed(function)(*args, **sealed(kwargs))[0])
                ]
        except Exception:  # whatever the user's code raises, it says that this way is closed
            return None
        finally:
            np.random.set_state(numpy_state)
        return (
            results
            if [each.size for each in results] == [flat(each).size for each in self._results]
            else None
        )


def is_symmetric(tensor: Tensor) -> bool:
    """Such an argument moves only in symmetric directions, which leave a skew part of its gradient open."""
    array = tensor.numpy()
    is_square = np.ndim(array) >= 2 and array.shape[-1] == array.shape[-2] > 1
    return bool(
        is_square and array.any() and np.allclose(array, np.swapaxes(array, -1, -2), rtol=1e-5, atol=0)
    )
