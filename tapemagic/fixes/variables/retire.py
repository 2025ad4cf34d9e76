"""Makes a variable a plain tensor everywhere: where it is made, written and read."""

from __future__ import annotations

import ast

from tapemagic.fixes.draft import Draft
from tapemagic.fixes.refusal import need
from tapemagic.fixes.variables import buffers
from tapemagic.fixes.variables.holder import READERS, Holder
from tapemagic.fixes.variables.writes import Write, as_tensor, new_value
from tapemagic.source import names
from tapemagic.source.modules import argument


def initial_tensor(draft: Draft, making: ast.Call) -> str:
    """What `tf.Variable(...)` starts with."""
    value = need(argument(making, 0, "initial_value", "initializer"))
    need(
        not isinstance(value, ast.Lambda)
        and all(each.arg not in ("constraint", None) for each in making.keywords)
    )
    dtype = next((draft.text(each.value) for each in making.keywords if each.arg == "dtype"), None)
    is_named_data = names.dotted(value) and not hasattr(type(draft.program.value_of(value)), "_id")
    if isinstance(value, ast.Name) and is_named_data and draft.program.owner(value.id, value) is None:
        return f"{draft.tf(making)}.convert_to_tensor({draft.text(value)}{f', {dtype}' if dtype else ''})"
    return as_tensor(draft, value, dtype)


def retire(draft: Draft, holder: Holder, initial: str, size: buffers.Extent) -> None:
    program, binding = draft.program, need(holder.binding)
    draft.changes_values |= holder.is_kept_by_reference and bool(holder.writes)
    for mention in holder.reads:
        drop_reader(draft, mention)
    fill = buffers.filling(program, holder.writes, holder.mentions, size) if holder.writes else None
    if fill and _is_made_for(draft, holder, fill):
        draft.replace(binding.value, "[]")
        draft.insert_after(fill.loop, f"{holder.code} = {buffers.collect(draft, fill, holder.code)}", (0,))
        return
    set_value(draft, binding.value, initial)
    for write in holder.writes:
        name = draft.text(write.variable)
        set_instead(draft, write, name, f"{name} = {new_value(draft, write, name)}")
    _declare(draft, holder)


def set_value(draft: Draft, value: ast.expr, code: str) -> None:
    """Leaves no `name = name` behind."""
    statement = draft.program.statement_of(value)
    is_idle = (
        isinstance(statement, ast.Assign)
        and statement.value is value
        and names.dotted(statement.targets[0]) == code
    )
    if is_idle and len(draft.program.block_of(statement)) > 1:
        draft.delete(statement)
    else:
        draft.replace(value, code)


def drop_reader(draft: Draft, mention: ast.expr) -> None:
    """`name.read_value()` becomes `name`."""
    parent = draft.program.parent(mention)
    if isinstance(parent, ast.Attribute) and parent.attr in READERS:
        call = draft.program.parent(parent)
        draft.replace(
            call if isinstance(call, ast.Call) and call.func is parent else parent, draft.text(mention)
        )


def set_instead(draft: Draft, write: Write, name: str, statements: str) -> None:
    """`statements` do the write's work, and leave its result in `name`."""
    is_idle = isinstance(write.statement, ast.Assign) and names.dotted(write.statement.targets[0]) == name
    if write.call is None or is_idle or isinstance(draft.program.parent(write.call), ast.Expr):
        draft.rewrite(write.statement, statements)
        return
    need(isinstance(write.statement, ast.Assign | ast.Return) and write.statement.value is write.call)
    draft.replace(write.call, name)
    draft.insert_before(write.statement, statements, (0,))


def _is_made_for(draft: Draft, holder: Holder, fill: buffers.Filling) -> bool:
    """Whether the buffer is new each time that the loop starts, and nothing reads it until then."""
    program, binding = draft.program, need(holder.binding)
    return (
        program.scope_of(binding) is program.scope_of(fill.loop)
        and program.loops_around(binding) == program.loops_around(fill.loop)
        and holder.mentions[0] is fill.write.variable
        and not any(
            isinstance(each, ast.If) and not program.holds(each, binding)
            for each in program.around(fill.loop)
        )
    )


def _declare(draft: Draft, holder: Holder) -> None:
    """A function that is to bind a name of an outer scope must say so."""
    program, home = draft.program, draft.program.scope_of(need(holder.binding))
    scopes = {
        program.scope_of(each.statement) for each in holder.writes if isinstance(each.variable, ast.Name)
    }
    for scope in (each for each in scopes - {home} if not isinstance(each, ast.Module)):
        function = need(scope if isinstance(scope, ast.FunctionDef) else None)
        first = function.body[ast.get_docstring(function) is not None]
        draft.insert_before(
            first, f"{'global' if isinstance(home, ast.Module) else 'nonlocal'} {holder.code}", (-2,)
        )
