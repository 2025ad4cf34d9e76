"""What the names in a function's code stand for at this moment."""

from __future__ import annotations

import dis
import functools
import inspect
from collections.abc import Iterator, Mapping, Sequence
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import tensorflow as tf

from tapemagic.record import objects
from tapemagic.record.lines.sites import is_user_file
from tapemagic.record.updates import holders
from tapemagic.source import files
from tapemagic.source.values import closure_of

_LISTS = ("trainable_variables", "trainable_weights")
_PICKS = ("LOAD_CONST", "LOAD_SMALL_INT", "GET_ITER")  # a slice, an item or a loop follows
_DEPTH = 3  # of the user's functions that call one another


class Named(NamedTuple):
    name: str
    holder: Any
    lists_weights: bool  # the code takes its `trainable_variables` as a whole


def named_by(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Named]:
    """Those that may hold variables. No code of the user's runs: only plain attributes are followed."""
    return list(_named(function, args, kwargs, set(), 0))


def functions_named_by(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, object]:
    """What each of the user's functions does, among those that it may call by name."""
    seen: set[CodeType] = set()
    list(_named(function, args, kwargs, seen, 0))
    return {each.co_qualname: files.meaning(each) for each in seen if "<" not in each.co_qualname}


def _named(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], seen: set[CodeType], depth: int
) -> Iterator[Named]:
    if isinstance(function, MethodType):
        function, args = function.__func__, (function.__self__, *args)
    code = function.__code__ if isinstance(function, FunctionType) else None
    if code is None or code in seen or depth > _DEPTH or not is_user_file(code.co_filename):
        return
    seen.add(code)
    local = (
        closure_of(function)
        | dict(zip(code.co_varnames[: code.co_argcount], args, strict=False))
        | dict(kwargs)
    )
    for is_global, (root, *attributes) in _paths(code):
        name, value = root, (function.__globals__ if is_global else local).get(root)
        if value is None or objects.is_a(value, ModuleType | type):
            continue
        while attributes and attributes[0] in (fields := objects.attributes_of(value)):
            name, value = f"{name}.{attributes[0]}", fields[attributes.pop(0)]
        method = inspect.getattr_static(type(value), attributes[0], None) if attributes else None
        own = _function_in(method)
        own = own if type(own) is FunctionType and is_user_file(own.__code__.co_filename) else None
        yield from _named(own, (value,), {}, seen, depth + 1)
        if inner := _function_in(value):
            yield from _named(inner, (), {}, seen, depth + 1)
        elif (
            objects.is_a(value, tf.Module)
            or objects.is_layer(value)
            or (not own and _may_hold_variables(value))
        ):
            yield Named(name, value, len(attributes) == 1 and attributes[0] in _LISTS)


@functools.lru_cache(256)
def _paths(code: CodeType) -> tuple[tuple[bool, tuple[str, ...]], ...]:
    """Each name that the code loads, whether it is global, and the attributes that follow it."""
    found: list[tuple[bool, list[str]]] = []
    is_open = False
    for each in dis.get_instructions(code):
        if each.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            if is_open:
                found[-1][1].append(each.argval)
        elif each.opname != "EXTENDED_ARG":
            if is_open and each.opname in _PICKS and found[-1][1][-1] in _LISTS:
                found[-1][1].append("[]")
            is_open = any(kind in each.opname for kind in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_FAST"))
            names = each.argval if isinstance(each.argval, tuple) else (each.argval,)
            found += [(each.opname == "LOAD_GLOBAL", [name]) for name in names if is_open]
    inner = [path for each in code.co_consts if isinstance(each, CodeType) for path in _paths(each)]
    return tuple(dict.fromkeys([*((is_global, tuple(path)) for is_global, path in found), *inner]))


def _function_in(value: Any) -> Any:
    if objects.is_a(value, tf.types.experimental.GenericFunction):
        value = value.python_function
    if type(value) is property:
        value = value.fget
    return (
        inspect.unwrap(value) if type(value) is FunctionType else value if type(value) is MethodType else None
    )


def _may_hold_variables(value: object, depth: int = 3) -> bool:
    if items := list(objects.items_of(value)):
        return depth > 0 and _may_hold_variables(items[0][1], depth - 1)
    return holders.is_variable(value) or bool(objects.attributes_of(value))
