"""Small values that stand for the program's own."""

from __future__ import annotations

import itertools
import math
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tapemagic.fixes.arrays import tensors
from tapemagic.fixes.arrays.sandbox import LARGEST, TooLarge
from tapemagic.fixes.refusal import need
from tapemagic.source.values import is_a
from tapemagic.trace import Shape

# Longer axes are shortened. Code that counts on their lengths, as a reshape does, needs a later try.
LONGEST = (8, 64, 1024, math.inf)
_SHORT = 8
_PLAIN = (bool, int, float, str, type(None), slice)
_LARGEST_GUESS = 4096


class Examples:
    """Lengths above `longest` are shortened, equal ones alike, so that shapes still fit each other."""

    def __init__(self, longest: float, recorded: Iterable[Shape]) -> None:
        self._longest = longest
        self._shapes = list(dict.fromkeys(self.shape(each) for each in recorded if each is not None))
        self.likely_shapes = self._shapes or [(), (3,), (3, 2)]
        self.lengths = list(dict.fromkeys([*itertools.chain(*self._shapes), 2]))[:4]

    def shrink(self, length: int) -> int:
        return length if length <= self._longest else _SHORT + (length // _SHORT).bit_length()

    def shape(self, shape: Iterable[int | None]) -> tuple[int, ...]:
        return tuple(3 if each is None else self.shrink(each) for each in shape)

    def draws(self, shape: Sequence[int], dtype: str, name: str) -> list[Any]:
        """Two arrays: one inside the domain of most functions, and one with both signs."""
        if math.prod(shape) > LARGEST:
            raise TooLarge
        need(dtype in np.sctypeDict, f"NumPy has no `{dtype}` to try the new code with")
        random = np.random.default_rng(zlib.crc32(name.encode()))
        if np.dtype(dtype).kind != "f":
            counts = np.arange(1, math.prod(shape) + 1).reshape(shape)
            return [(counts % 2).astype(dtype)[()], random.integers(0, 2, shape).astype(dtype)[()]]
        inside, signed = random.uniform(0.1, 0.9, shape), random.uniform(0.1, 3, shape)
        if len(shape) > 1 and shape[-1] == shape[-2]:  # positive definite
            inside = (inside + np.swapaxes(inside, -1, -2)) / (4 * shape[-1]) + np.eye(shape[-1]) / 2
        signs = random.permutation(np.resize([-1, 1], math.prod(shape))).reshape(shape)
        return [np.asarray(each, dtype)[()] for each in (inside, signed * signs)]

    def copy_of(self, held: Any, name: str) -> Any:
        """Raises TypeError for an object that may have operators of its own."""
        kind = type(held)
        if kind is int:
            return self.shrink(held)
        if kind in _PLAIN or is_a(held, (np.number, np.bool_)) or tensors.is_dtype(held):
            return held
        if kind in (list, tuple, range):
            items = held[: self.shrink(len(held))]
            return (tuple if kind is tuple else list)(
                self.copy_of(each, f"{name}{at}") for at, each in enumerate(items)
            )
        if kind in (np.random.Generator, np.random.RandomState):
            return np.random.default_rng(0) if kind is np.random.Generator else np.random.RandomState(0)
        if kind is np.ndarray and held.dtype.kind in "biuf":
            corner = held[(*map(slice, self.shape(held.shape)), ...)]
            if corner.size > LARGEST:
                raise TooLarge
            is_index = held.dtype.kind in "iu" and np.max(corner, initial=0) >= self._longest
            return corner % _SHORT if is_index else corner.copy()
        is_librarys = str(kind.__module__).startswith(("tensorflow.", "keras.", "tf_keras."))
        if is_librarys and (tensors.is_tensor(held) or kind.__name__ == "Variable"):
            dtype = getattr(held.dtype, "name", held.dtype)
            return tensors.as_tensor(self.draws(self.shape(held.shape), dtype, name)[0])
        raise TypeError

    def guesses(self, name: str) -> list[Any]:
        """Every plausible kind of operand, for one of which nothing is known."""
        vectors = [(each,) for each in self.lengths]
        matrices = [*itertools.product(self.lengths, [*self.lengths, 1])]
        others = [(), *matrices, *((2, *each) for each in matrices)]
        common = list(dict.fromkeys([*self._shapes, *vectors]))
        rare = [each for each in others if each not in common and math.prod(each) <= _LARGEST_GUESS]
        floats = [self.draws(each, "float64", name)[0] for each in (*common, *rare)]
        whole = [self.draws(each, kind, name)[0] for each in common if each for kind in ("int64", "bool")]
        indices = [(each, each) for each in whole if each.ndim == 1 and each.dtype != bool]
        return [
            0.5,
            *indices,
            *dict.fromkeys([0, 1, *self.lengths]),
            *filter(None, self._shapes),
            *floats,
            *whole,
        ]
