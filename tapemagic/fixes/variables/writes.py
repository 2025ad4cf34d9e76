"""A write to a variable or an array, and the expression that gives the same value as a new tensor."""

from __future__ import annotations

import ast
from typing import NamedTuple

from tapemagic.fixes import calls
from tapemagic.fixes.draft import Draft, bracketed
from tapemagic.fixes.program import Program
from tapemagic.fixes.refusal import Unsafe, need
from tapemagic.source import names
from tapemagic.source.context import operands

_SIGNS = {"assign_add": "+", "assign_sub": "-"}
_SCATTERS = {f"scatter_nd_{each}": f"tensor_scatter_nd_{each}" for each in ("update", "add", "sub")}


class Write(NamedTuple):
    statement: ast.stmt
    call: ast.Call | None  # None for `array[index] = value`
    variable: ast.expr
    parts: list[ast.expr]  # of its index, one for each axis
    method: str
    arguments: list[ast.expr]

    @property
    def replaces_all(self) -> bool:
        return self.method == "assign" and not self.parts


def write_through(program: Program, mention: ast.expr) -> Write | None:
    """The write that goes to this mention of a variable, if one does."""
    outer, index = program.parent(mention), list[ast.expr]()
    while isinstance(outer, ast.Subscript) and program.holds(outer.value, mention):
        need(not any(isinstance(each, ast.Slice) for each in index))
        index += outer.slice.elts if isinstance(outer.slice, ast.Tuple) else [outer.slice]
        if not names.is_read(outer):
            return _store(program.statement_of(outer), outer, mention, index)
        outer = program.parent(outer)
    if not (
        isinstance(outer, ast.Attribute) and outer.attr.startswith(("assign", "scatter", "batch_scatter"))
    ):
        return None
    call = program.parent(outer)
    if not isinstance(call, ast.Call):
        raise Unsafe
    need(
        outer.attr in ("assign", *_SIGNS, *_SCATTERS) and len(operands(call)) == 1 + (outer.attr in _SCATTERS)
    )
    return Write(program.statement_of(call), call, mention, index, outer.attr, operands(call))


def _store(statement: ast.stmt, slot: ast.Subscript, mention: ast.expr, index: list[ast.expr]) -> Write:
    match statement:
        case ast.Assign(targets=[target], value=value) if target is slot:
            return Write(statement, None, mention, index, "assign", [value])
        case ast.AugAssign(op=ast.Add() | ast.Sub() as op, value=value):
            method = "assign_add" if isinstance(op, ast.Add) else "assign_sub"
            return Write(statement, None, mention, index, method, [value])
    raise Unsafe


def new_value(draft: Draft, write: Write, old: str) -> str:
    """What the variable holds after the write, where it held `old` before."""
    tf, value = draft.tf(write.statement), write.arguments[-1]
    if write.method in _SCATTERS:
        return f"{tf}.{_SCATTERS[write.method]}({old}, {', '.join(map(draft.text, write.arguments))})"
    if write.parts:
        return _with_part(draft, write, old)
    if write.method in _SIGNS:
        return f"{old} {_SIGNS[write.method]} {_term(draft, value)}"
    return as_tensor(draft, value, f"{old}.dtype")


def as_tensor(draft: Draft, value: ast.expr, dtype: str | None = None) -> str:
    """Converts it, unless it is computed from tensors or is a name for one."""
    tf, program = draft.tf(value), draft.program
    called = [program.qualified(each.func) for each in ast.walk(value) if isinstance(each, ast.Call)]
    is_literal = not any(isinstance(each, ast.Name) for each in ast.walk(value))
    is_array = bool(called) and called[0].startswith("numpy.")
    if is_literal or is_array or calls.is_list(program, value):
        convert = "constant" if is_literal else "convert_to_tensor"
        return f"{tf}.{convert}({draft.text(value)}{f', {dtype}' if dtype else ''})"
    return draft.text(value)


def _term(draft: Draft, value: ast.expr) -> str:
    is_product = isinstance(value, ast.BinOp) and not isinstance(value.op, ast.Add | ast.Sub)
    return draft.text(value) if is_product else bracketed(as_tensor(draft, value))


def is_whole(part: ast.expr) -> bool:
    return isinstance(part, ast.Slice) and not (part.lower or part.upper or part.step)


def _with_part(draft: Draft, write: Write, old: str) -> str:
    tf, value, index = draft.tf(write.statement), write.arguments[0], list(write.parts)
    need(not any(getattr(each, "value", 0) in (None, ...) for each in index))
    while index and is_whole(index[-1]):
        index.pop()
    if not index:
        return new_value(draft, write._replace(parts=[]), old)
    if not any(isinstance(each, ast.Slice) for each in index):
        verb = write.method.removeprefix("assign").lstrip("_") or "update"
        place = ", ".join(_from_start(draft, each, old, axis) for axis, each in enumerate(index))
        return f"{tf}.tensor_scatter_nd_{verb}({old}, [[{place}]], [{draft.text(value)}])"

    *leading, last = index
    need(all(map(is_whole, leading)) and write.method == "assign" and not getattr(last, "step", None))
    skip, axis = ":, " * len(leading), len(leading)
    if isinstance(last, ast.Slice):
        start, stop = (draft.text(each) if each else None for each in (last.lower, last.upper))
        middle = draft.text(value)
    else:
        start = _from_start(draft, last, old, axis)
        stop = f"{start} + 1"
        middle = f"{tf}.expand_dims({draft.text(value)}, {axis})"
    parts = [start and f"{old}[{skip}:{start}]", middle, stop and f"{old}[{skip}{stop}:]"]
    return f"{tf}.concat([{', '.join(filter(None, parts))}], axis={axis})"


def _from_start(draft: Draft, index: ast.expr, old: str, axis: int) -> str:
    """A scatter counts no index from the end."""
    if isinstance(index, ast.UnaryOp):
        return f"{old}.shape[{axis}] - {draft.operand(index.operand)}"
    ranges = (each.iter for each in draft.program.loops_around(index) if isinstance(each, ast.For))
    may_wrap = any(isinstance(each, ast.USub) for each in names.inside(*ranges))
    may_wrap |= any(isinstance(each, ast.Sub | ast.USub) for each in ast.walk(index))
    return f"{draft.operand(index)} % {old}.shape[{axis}]" if may_wrap else draft.text(index)
