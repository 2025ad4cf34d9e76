"""A copy of a function that can reach nothing of the user's but copies, and no library but numeric ones."""

from __future__ import annotations

import builtins
import contextlib
import copy
import functools
import inspect
import re
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import tensorflow as tf

from tapemagic.record.lines.sites import is_user_file
from tapemagic.tf import internals

_NUMERIC = ("numpy", "scipy", "math", "cmath", "tensorflow", "operator", "functools", "itertools")
# What draws random numbers, writes, or keeps state in those libraries.
_STATEFUL = re.compile(
    r"random|rvs|seed|save|load|file|open|memmap|print|summary|variable|^set(_|err|buf)|(^|[._])io($|[._])|"
    r"config|keras|compat|raw_ops|^data$|^function$|^sys$|^os$",
    re.IGNORECASE,
)
_BUILTINS = (
    "abs all any bool complex dict divmod enumerate filter float int isinstance len list map max min pow "
    "range reversed round slice sorted str sum tuple zip Exception ValueError"
)
_CONSTANTS = (type(None), int, float, complex, str, bytes, slice, range, np.generic, np.dtype, np.ufunc)


def sealed(value: Any) -> Any:
    """Raises TypeError, now or when the copy is used, for what cannot be copied safely."""
    if isinstance(value, (*_CONSTANTS, tf.DType, tf.TensorShape, internals.EagerTensor)):
        return value
    if isinstance(value, dict):
        return {key: sealed(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set):
        return (list if isinstance(value, list) else tuple)(map(sealed, value))
    if isinstance(value, MethodType):
        return MethodType(sealed(value.__func__), sealed(value.__self__))
    if isinstance(value, functools.partial):
        return functools.partial(sealed(value.func), *sealed(value.args), **sealed(value.keywords))
    if isinstance(value, FunctionType) and is_user_file(value.__code__.co_filename):
        return _sealed_function(value)
    if isinstance(value, ModuleType):
        _require_numeric(value.__name__)
        return _View(value)
    if inspect.isroutine(value) or inspect.isclass(value) or _is_numpy_function(value):
        _require_numeric(value.__module__ or "", value.__name__)
        return value
    if type(value).__module__.partition(".")[0] in ("numpy", "scipy"):
        return copy.deepcopy(value)
    return _View(value)


class _View:
    """Gives sealed copies of an object's attributes, and keeps what is assigned to itself."""

    def __init__(self, owner: object) -> None:
        self.__owner = owner

    def __getattr__(self, name: str) -> Any:
        owner = self.__owner
        if isinstance(owner, ModuleType):
            _require_numeric(owner.__name__, name)
        elif isinstance(inspect.getattr_static(owner, name), property):
            raise TypeError(f"{name} runs code")
        value = vars(self)[name] = sealed(getattr(owner, name))
        return value


class _Globals(dict[str, Any]):
    def __init__(self, real: dict[str, Any]) -> None:
        allowed = {name: getattr(builtins, name) for name in _BUILTINS.split()}
        allowed |= {"print": lambda *_, **__: None, "__import__": lambda *given: sealed(__import__(*given))}
        super().__init__(__builtins__=allowed)
        self._real = real

    def __missing__(self, name: str) -> Any:
        value = self[name] = sealed(self._real[name])
        return value


def _sealed_function(function: FunctionType) -> FunctionType:
    cells = tuple(CellType() for _ in function.__closure__ or ())
    for cell, real in zip(cells, function.__closure__ or (), strict=True):
        # Only the gradient function may need it, and that does not run.
        with contextlib.suppress(TypeError, ValueError, RecursionError):
            cell.cell_contents = sealed(real.cell_contents)
    defaults = sealed(function.__defaults__)
    twin = FunctionType(function.__code__, _Globals(function.__globals__), function.__name__, defaults, cells)
    twin.__kwdefaults__ = sealed(function.__kwdefaults__)
    return twin


def _is_numpy_function(value: object) -> bool:
    return type(value) is type(np.sum)


def _require_numeric(module: str, name: str = "") -> None:
    if module.partition(".")[0] not in _NUMERIC or _STATEFUL.search(module) or _STATEFUL.search(name):
        raise TypeError(f"{module}.{name} may have side effects")
