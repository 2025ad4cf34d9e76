"""Tells which of the user's expressions compute outside TensorFlow."""

from __future__ import annotations

import ast
import sys
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from tapemagic.record import objects
from tapemagic.record.lines.sites import is_user_file
from tapemagic.source import definitions
from tapemagic.source.context import Context
from tapemagic.source.modules import callee_name
from tapemagic.source.values import MISSING, fields_of, is_a

_KERAS_EXITS = ("convert_to_numpy", "evaluate", "test_on_batch")
_ARRAY_LIBRARIES = ("numpy", "scipy", "pandas", "sklearn", "skimage", "cv2", "PIL", "math")


def calls_foreign_code(context: Context, call: ast.Call) -> bool:
    """Whether the callee belongs to a library that computes on arrays behind TensorFlow's back."""
    callee = context.evaluate(call.func)
    if callee is not MISSING and callee_name(call) in _KERAS_EXITS and objects.is_keras_object(callee):
        return True
    name = _package_of(context, call)
    return name == "math" or not (
        name == "__main__" or name in sys.stdlib_module_names or "keras" in name or "tensorflow" in name
    )


def calls_array_library(context: Context, call: ast.Call) -> bool:
    """For code that was not observed, where another library may have run TensorFlow's ops."""
    return _package_of(context, call) in _ARRAY_LIBRARIES


def _package_of(context: Context, call: ast.Call) -> str:
    """The user's own code is in `__main__`."""
    callee, root = context.evaluate(call.func), call.func
    while isinstance(root, ast.Attribute):
        root = root.value
    owner: Any = context.evaluate(root)
    if type(callee) is FunctionType and is_user_file(callee.__code__.co_filename):
        return "__main__"
    if is_a(owner, (np.ndarray, np.ufunc)) or (root is not call.func and _holds_array(context, root)):
        return "numpy"
    if owner is MISSING or has_user_class(owner):
        return "__main__"
    if is_a(owner, ModuleType):
        name = fields_of(owner).get("__name__")
    elif is_a(owner, (type, FunctionType, BuiltinFunctionType)):
        name = owner.__module__
    else:
        name = type(owner).__module__
    return str(name or "builtins").partition(".")[0]


def is_array_slot(context: Context, slot: ast.Subscript) -> bool:
    """Whether storing a tensor in this slot makes NumPy data of it."""
    holder = slot.value
    while isinstance(holder, ast.Subscript) and context.evaluate(holder) is MISSING:
        holder = holder.value
    found = context.evaluate(holder)
    return _holds_array(context, holder) if found is MISSING else is_a(found, np.ndarray)


def _holds_array(context: Context, name: ast.expr) -> bool:
    """Whether a local of a finished function was given the result of a NumPy function."""
    if not isinstance(name, ast.Name) or context.evaluate(name) is not MISSING:
        return False
    made = definitions.reaching(context.module, context.scope, name.id, name)[0]
    calls = [each.value for each in made if each.replaces and isinstance(each.value, ast.Call)]
    return any(
        context.evaluate(call.func) is not MISSING and calls_foreign_code(context, call) for call in calls
    )


def has_user_class(owner: object) -> bool:
    cls = owner if is_a(owner, type) else type(owner)
    return any(
        type(member) is FunctionType and is_user_file(member.__code__.co_filename)
        for member in vars(cls).values()
    )
