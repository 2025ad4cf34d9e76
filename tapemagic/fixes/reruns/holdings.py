"""What the user's names hold now: code, weights, or an optimizer for them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from tapemagic.source import names
from tapemagic.source.search import Search
from tapemagic.source.values import MISSING, ask_library, attribute_of, fields_of, is_a, unwrapped

_LIBRARIES = ("tensorflow", "keras", "tf_keras")
_OPTIMIZERS, _VARIABLES = ("BaseOptimizer", "_BaseOptimizer"), ("Variable", "KerasVariable")
_HOLDERS = ("Layer", "Function", "KerasTensor", *_OPTIMIZERS, *_VARIABLES)
_MOST_PARTS = 2000  # of one of the user's objects, among which its weights are looked for


def weights_in(value: object) -> set[int]:
    return set(map(id, _variables_in(value)))


def holds_nan(value: object) -> bool:
    arrays = (ask_library(attribute_of(each, "numpy"), each) for each in _variables_in(value))
    return any(np.any(each != each) for each in arrays)


def optimizes(value: object, weights: set[int]) -> bool:
    """Whether it holds an optimizer that was built for some of these weights."""
    for fields in (fields_of(each) for each in _parts(value) if _is_library(each, *_OPTIMIZERS)):
        known = fields.get("_trainable_variables")  # Keras 2 keeps only their keys
        if fields.get("_built") if known is None else weights & weights_in(known):
            return True
    return False


def has_fitted(model: object) -> bool:
    return fields_of(model).get("train_function") is not None


def is_code(value: object) -> bool:
    if type(value) is FunctionType:
        return all(name.startswith("_") for name in vars(value))  # the user may keep results on a function
    return value is MISSING or is_a(value, type | ModuleType) or _is_library(value, "Function", "Bind")


def is_from_library(value: object) -> bool:
    """Whether it is a module or a function of TensorFlow's or Keras's."""
    name = value.__module__ if type(value) is FunctionType else fields_of(value).get("__name__")
    return type(name) is str and names.root(name) in _LIBRARIES


def _variables_in(value: object) -> Iterator[object]:
    """A layer is among them, to stand for the weights that it has yet to build."""
    for each in _parts(value):
        if _is_library(each, "Layer", *_VARIABLES):
            weights = attribute_of(each, "weights")
            yield from [each, *(weights if isinstance(weights, list) else ())]


def _parts(value: object) -> Iterable[object]:
    """The value, and what its containers and the user's own objects hold, nearest first."""
    return (each for each, _ in Search([(unwrapped(value), None)], _inside, most=_MOST_PARTS))


def _inside(value: Any, way: None) -> Iterator[tuple[object, None]]:
    inner: Iterable[object]
    if is_a(value, type | ModuleType | FunctionType) or _is_library(value, *_HOLDERS):
        return
    if _is_library(value, "List"):  # TensorFlow's stand-in for a list
        inner = [fields_of(value).get("_storage")]
    elif is_a(value, dict):
        inner = dict.values(value)
    elif is_a(value, list | tuple):
        inner = list.__iter__(value) if is_a(value, list) else tuple.__iter__(value)
    else:
        inner = fields_of(value).values()
    yield from [(unwrapped(each), way) for each in islice(inner, _MOST_PARTS)]


def _is_library(value: object, *kinds: str) -> bool:
    return any(
        each.__name__ in kinds and names.root(str(each.__module__)) in _LIBRARIES
        for each in type(value).__mro__
    )
