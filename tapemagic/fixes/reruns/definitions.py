"""Definitions that can run without the rest of their cell."""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping, Sequence

from tapemagic.fixes.reruns.holdings import is_code, is_from_library
from tapemagic.fixes.reruns.reading import evaluated, is_definition
from tapemagic.source import names
from tapemagic.source.values import MISSING

_PLAIN_DECORATORS = frozenset({"staticmethod", "classmethod", "property"})
# What a library may run while a function is defined. None of it makes or changes a variable.
_LIBRARY_CALLS = frozenset({"function", "custom_gradient", "register_keras_serializable", "TensorSpec"})


def definitions_of(body: Sequence[ast.stmt], wanted: Collection[str]) -> list[ast.stmt] | None:
    """The statements that bind the names, if each is a definition with its lines to itself."""
    found = [each for each in body if not names.bound(each).isdisjoint(wanted)]
    shared = {each.lineno for each in body if each.col_offset}
    are_apart = all(
        is_definition(each) and shared.isdisjoint({each.lineno, each.end_lineno}) for each in found
    )
    return found if are_apart and names.bound(*found).issuperset(wanted) else None


def is_harmless(node: ast.stmt, namespace: Mapping[str, object]) -> bool:
    """Whether it runs none of the user's code, and replaces nothing but a definition with no state."""
    if not is_definition(node):
        return False
    held = [namespace.get(name, MISSING) for name in names.bound(node)]
    decorators = [each for part in ast.walk(node) for each in getattr(part, "decorator_list", ())]
    return all(map(is_code, held)) and all(
        _is_inert(each, namespace, is_called=each in decorators) for each in evaluated(node)
    )


def _is_inert(node: ast.AST, namespace: Mapping[str, object], is_called: bool = False) -> bool:
    match node:
        case ast.Call(func=callee, args=args, keywords=keywords):
            given = names.inside(*args, *keywords)
            called = [callee, *(each.func for each in given if isinstance(each, ast.Call))]
            return all(_is_inert(each, namespace, is_called=True) for each in called)
        case _ if is_called:
            name = names.dotted(node) or ""
            is_known = name.rpartition(".")[2] in _LIBRARY_CALLS
            return name in _PLAIN_DECORATORS or (
                is_known and is_from_library(namespace.get(names.root(name)))
            )
    # A list or a dict, as a default or in a class, may have been filled since.
    stateful = ast.Call | ast.List | ast.Dict | ast.Set | names.Comprehension | ast.NamedExpr
    return not any(isinstance(each, stateful) for each in ast.walk(node))
