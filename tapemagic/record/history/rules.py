"""How ops become flow. Eager code passes its values through these rules, and a graph its nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeVar

_T = TypeVar("_T")

READ = "ReadVariableOp"
# A function with a gradient of its own takes its arguments, and then its body's result behind a stop of
# this name: what the body used without being given it gets no gradient.
CLOSURE = "closure"
PYTHON_FUNCTION = "EagerPyFunc"
# Each output is the input at its position, so a handle stays the same variable.
ALIASES = frozenset({"Identity", "IdentityN"})
_WHOLE_WRITES = ("AssignVariableOp", "MakeIterator")


def read_inputs(variable: _T, last_write: _T | None) -> tuple[_T, ...]:
    return (variable,) if last_write is None else (variable, last_write)


def write_operands(op: str, operands: Sequence[_T]) -> tuple[_T, Sequence[_T]]:
    """The variable that a write changes, and what it changes it with."""
    return (operands[-1], operands[:-1]) if op == "MakeIterator" else (operands[0], operands[1:])


def write_inputs(op: str, values: Sequence[_T], previous: _T | None, certain: bool = True) -> tuple[_T, ...]:
    """A write that replaces only a part, or may not run, leaves the previous one in effect."""
    replaces = certain and op in _WHOLE_WRITES
    return tuple(values) if replaces or previous is None else (*values, previous)


def write_kind(handle_op: str, is_first: bool) -> Literal["create", "write"]:
    return "create" if is_first and handle_op == "VarHandleOp" else "write"
