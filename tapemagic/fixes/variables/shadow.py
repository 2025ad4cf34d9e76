"""Keeps a variable and its writes, and lets the code after them read the tensor that was written."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from tapemagic.fixes import actions, calls
from tapemagic.fixes.draft import Draft
from tapemagic.fixes.program import Program
from tapemagic.fixes.refusal import need
from tapemagic.fixes.variables import buffers
from tapemagic.fixes.variables.holder import Holder
from tapemagic.fixes.variables.retire import drop_reader, set_instead
from tapemagic.fixes.variables.writes import Write, new_value
from tapemagic.source import names
from tapemagic.source.modules import callee_name


def region_of(program: Program, holder: Holder, guilty: ast.stmt) -> list[ast.stmt]:
    """From the first write to the end of the tape's block, or else of the function or the cell."""
    outers = [guilty, *(each for each in program.around(guilty) if isinstance(each, ast.stmt))]
    tapes = [at for at, each in enumerate(outers) if at and actions.is_tape_block(program, each)]
    beside = [
        at
        for at, each in enumerate(outers)
        if any(actions.is_tape_block(program, one) for one in program.block_of(each))
    ]
    block = program.block_of(outers[tapes[-1] - 1 if tapes else min(beside, default=-1)])
    holders = [program.holder_in(block, each.statement) for each in holder.writes]
    return block[min(block.index(each) for each in holders if each) :]


def starts_afresh(holder: Holder, region: Sequence[ast.stmt]) -> bool:
    """Whether the region's first statement sets the variable with no regard to what it held."""
    first = next((each for each in holder.writes if each.statement is region[0]), None)
    return (
        first is not None
        and first.replaces_all
        and not names.meet(names.read(*first.arguments), [holder.code])
    )


def shadow(draft: Draft, holder: Holder, region: Sequence[ast.stmt], size: buffers.Extent) -> None:
    program = draft.program
    writes = [each for each in holder.writes if program.holder_in(region, each.statement)]
    elsewhere = {program.scope_of(each.statement) for each in holder.writes} - {program.scope_of(region[0])}
    need(
        elsewhere.isdisjoint(calls.with_callees(program, *region)),
        "a function that is called there also writes to the variable",
    )
    need(all(program.scope_of(each.statement) is program.scope_of(region[0]) for each in writes))
    need(all(names.dotted(each.variable) == holder.code for each in writes))
    need(names.root(holder.code) not in names.bound(*region))

    named = None if calls.is_list(program, writes[0].arguments[0]) else _named_value(writes, region)
    name = named or draft.new_name(f"new_{holder.last_name.lstrip('_')}", writes[0].variable)
    fill = buffers.filling(program, writes, holder.mentions, size)
    is_direct = writes[0].statement is region[0] or (fill is not None and fill.loop is region[0])
    reads = [each for each in holder.reads if program.holder_in(region[is_direct:], each)]
    reads = [each for each in reads if not _is_watched(program, each)]
    for mention in need(
        [each for each in reads if names.dotted(each) == holder.code and holder.wants_value(each)]
    ):
        draft.replace(mention, name)
        drop_reader(draft, mention)
    draft.changes_values |= holder.is_kept_by_reference
    if not is_direct:
        draft.insert_before(
            region[0], f"{name} = {draft.tf(region[0])}.convert_to_tensor({holder.code})", (0,)
        )
    if fill:
        _fill(draft, fill, name, len(size.shape))
        return
    for write in () if named else writes:
        _write_through(draft, write, holder.code if write.statement is region[0] else name, name)


def _named_value(writes: Sequence[Write], region: Sequence[ast.stmt]) -> str | None:
    """The name that the only write stores, if it stays the same."""
    value = writes[0].arguments[0]
    is_simple = len(writes) == 1 and writes[0].replaces_all and writes[0].statement is region[0]
    is_plain = is_simple and isinstance(region[0], ast.Expr) and isinstance(value, ast.Name)
    return ast.unparse(value) if is_plain and ast.unparse(value) not in names.written(*region) else None


def _write_through(draft: Draft, write: Write, old: str, name: str) -> None:
    stored = f"{draft.text(write.variable)}.assign({name})"
    set_instead(draft, write, name, f"{name} = {new_value(draft, write, old)}\n{stored}")


def _fill(draft: Draft, fill: buffers.Filling, name: str, rank: int) -> None:
    variable = draft.text(fill.write.variable)
    if buffers.is_compiled(draft.program, fill.loop):
        joined = buffers.collect_compiled(draft, fill, name, need(rank))
    else:
        draft.insert_before(fill.loop, f"{name} = []", (0, 1))
        joined = buffers.collect(draft, fill, name)
    draft.insert_after(fill.loop, f"{name} = {joined}\n{variable}.assign({name})", (0,))


def _is_watched(program: Program, mention: ast.expr) -> bool:
    return any(
        isinstance(each, ast.Call) and callee_name(each) == "watch" for each in program.around(mention)
    )
