"""A buffer that a loop fills slice by slice becomes a list, or a `TensorArray` in a compiled loop."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NamedTuple

from tapemagic.fixes.draft import Draft
from tapemagic.fixes.program import Program
from tapemagic.fixes.variables.writes import Write, is_whole
from tapemagic.source import names
from tapemagic.source.modules import argument, callee_name


class Filling(NamedTuple):
    write: Write
    loop: ast.For
    axis: int


class Extent(NamedTuple):
    """What is known of a buffer's size."""

    written: ast.expr | None  # the shape, as its construction has it
    shape: Sequence[int | None] = ()
    rounds: int = 0  # how often the write ran


def filling(
    program: Program, writes: Sequence[Write], mentions: Sequence[ast.expr], size: Extent
) -> Filling | None:
    """The loop that writes each slice of one axis once, in order, and reads none."""
    write, *others = writes
    loop = program.parent(write.statement)
    axes = [at for at, each in enumerate(write.parts) if not is_whole(each)]
    if others or write.method != "assign" or len(axes) != 1 or not isinstance(loop, ast.For) or loop.orelse:
        return None
    counter, count = _counting(loop)
    is_regular = (
        names.same(counter, write.parts[axes[0]])
        and ast.unparse(write.parts[axes[0]]) not in names.bound(*loop.body)
        and not any(isinstance(each, ast.Break | ast.Continue | ast.Return) for each in names.in_scope(loop))
        and [each for each in mentions if program.holds(loop, each)] == [write.variable]
        and getattr(write.statement, "value", None) in (write.call, write.arguments[0])
    )
    return Filling(write, loop, axes[0]) if is_regular and _covers(count, axes[0], size) else None


def is_compiled(program: Program, loop: ast.For) -> bool:
    return isinstance(loop.iter, ast.Call) and program.qualified(loop.iter.func) == "tensorflow.range"


def collect(draft: Draft, fill: Filling, name: str) -> str:
    """Makes the loop add to the list `name`. Gives the expression that joins its items."""
    draft.rewrite(fill.write.statement, f"{name}.append({draft.text(fill.write.arguments[0])})")
    return f"{draft.tf(fill.loop)}.stack({name}{f', axis={fill.axis}' if fill.axis else ''})"


def collect_compiled(draft: Draft, fill: Filling, name: str, rank: int) -> str:
    """The same with a `TensorArray`, which a compiled loop can carry."""
    tf, buffer, axis = draft.tf(fill.loop), draft.text(fill.write.variable), fill.axis
    at, value = draft.text(fill.write.parts[axis]), draft.text(fill.write.arguments[0])
    draft.insert_before(fill.loop, f"{name} = {tf}.TensorArray({buffer}.dtype, size={buffer}.shape[{axis}])")
    draft.rewrite(fill.write.statement, f"{name} = {name}.write({at}, {value})")
    order = [*range(1, axis + 1), 0, *range(axis + 1, rank)]
    return f"{tf}.transpose({name}.stack(), {order})" if axis else f"{name}.stack()"


def _counting(loop: ast.For) -> tuple[ast.expr | None, str]:
    """The name that counts the rounds from 0, and the code for their number."""
    match loop.target, loop.iter:
        case counter, ast.Call(args=[count], keywords=[]) as call if callee_name(call) == "range":
            return counter, ast.unparse(count)
        case ast.Tuple(elts=[counter, _]), ast.Call(func=ast.Name(id="enumerate"), args=[items], keywords=[]):
            return counter, f"len({ast.unparse(items)})"
    return None, ""


def _covers(count: str, axis: int, size: Extent) -> bool:
    lengths = getattr(size.written, "elts", [size.written])
    if size.written and axis < len(lengths) and ast.unparse(lengths[axis]) == count:
        return True
    length = size.shape[axis] if axis < len(size.shape) else None
    return length is not None and (count == str(length) or size.rounds == length)


def written_shape(value: ast.expr | None) -> ast.expr | None:
    """That of `tf.zeros(shape)` and its like."""
    is_filler = isinstance(value, ast.Call) and callee_name(value) in ("zeros", "ones", "empty")
    return argument(value, 0, "shape") if is_filler and isinstance(value, ast.Call) else None
