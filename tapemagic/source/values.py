"""Looks into the user's objects without running any of their code.

The only properties that are read are those through which Keras hands out its layers and weights.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Mapping
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, UnionType
from typing import Any

MISSING = object()
_LIBRARIES = ("keras.", "tf_keras.", "tensorflow.")
_WEIGHT_PROPERTIES = frozenset(
    {
        "kernel",
        "embeddings",
        "layers",
        "weights",
        "variables",
        "trainable_weights",
        "trainable_variables",
        "value",
    }
)


def is_a(value: object, kinds: type | UnionType | tuple[type, ...]) -> bool:
    """`isinstance` asks an object for its `__class__`, which runs a proxy's code."""
    return issubclass(type(value), kinds)


def fields_of(value: object) -> Mapping[str, object]:
    """An object's own attributes. A `__dict__` that its class computes is not asked for."""
    for kind in type(value).__mro__:
        slot = vars(kind).get("__dict__")
        if type(slot) is GetSetDescriptorType or type(slot) is MemberDescriptorType:
            with contextlib.suppress(AttributeError, TypeError):
                fields = slot.__get__(value)
                return fields if type(fields) is dict else {}
    return {}


def unwrapped(value: object) -> object:
    """A `tf.Module` keeps a dict or a tuple inside a proxy of TensorFlow's."""
    kind = type(value)
    if str(kind.__module__).startswith("tensorflow.") and kind.__name__ in ("_DictWrapper", "_TupleWrapper"):
        return getattr(value, "__wrapped__", value)
    return value


def static_attribute(owner: object, name: str) -> object:
    """As it is stored, with no descriptor applied."""
    try:
        return inspect.getattr_static(owner, name, MISSING)
    except TypeError:  # a proxy that is written in C
        return MISSING


def attribute_of(owner: object, name: str) -> object:
    if owner is MISSING:
        return MISSING
    found = static_attribute(owner, name)
    if type(found) is staticmethod or type(found) is classmethod:
        return found.__func__
    if type(found) is MemberDescriptorType and not is_a(owner, type):  # one of its `__slots__`
        with contextlib.suppress(AttributeError):
            return found.__get__(owner)
    if type(found) is not property:
        return unwrapped(found)
    return ask_library(found.fget, owner) if name in _WEIGHT_PROPERTIES else MISSING


def item_of(items: Any, key: Any) -> object:
    if is_a(items, dict):
        return unwrapped(dict.get(items, key, MISSING)) if type(key) in (str, int) else MISSING
    for kind in (list, tuple):
        if is_a(items, kind) and type(key) is int:
            with contextlib.suppress(IndexError):
                return unwrapped(kind.__getitem__(items, key))
    return MISSING


def ask_library(getter: object, *args: object) -> object:
    if type(getter) is FunctionType and getter.__module__.startswith(_LIBRARIES):
        with contextlib.suppress(AttributeError, ValueError):  # a layer that is not built, or not there
            return getter(*args)
    return MISSING


def closure_of(function: FunctionType) -> dict[str, object]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return values
