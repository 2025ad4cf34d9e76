"""Mends an argument that the tape has refused."""

from __future__ import annotations

import ast
import inspect

from tapemagic.fixes import calls
from tapemagic.fixes.draft import Draft
from tapemagic.fixes.program import Program
from tapemagic.fixes.refusal import Unsafe, need
from tapemagic.fixes.sources import lookup
from tapemagic.fixes.tapes import GRADIENT_METHODS, Tape
from tapemagic.source import names
from tapemagic.source.modules import argument, callee_name


def unwrap_keras_variables(draft: Draft, tape: Tape) -> None:
    given = need(argument(tape.call, 0, "tensor"))
    last_name = getattr(given, "attr", "")
    is_automatic = argument(tape.constructor, 1, "watch_accessed_variables") is None
    if is_automatic and last_name.startswith("trainable_"):
        draft.delete(draft.program.statement_of(tape.call))
    elif last_name.endswith(("variables", "weights")):
        draft.replace(given, f"[each.value for each in {draft.text(given)}]")
    else:
        for each in getattr(given, "elts", [given]):
            is_weight = getattr(each, "attr", "") in ("kernel", "bias", "embeddings")
            need(is_weight or type(draft.program.value_of(each)).__module__.startswith("keras."))
            draft.replace(each, f"{draft.operand(each)}.value")


def convert_first(draft: Draft, tape: Tape, given: ast.expr) -> None:
    """An array or a number becomes a tensor before the tape opens."""
    program, block = draft.program, tape.blocks[0]
    name = need(given if isinstance(given, ast.Name) and tape.is_at_home else None).id
    need(name not in names.bound(block) and program.owner(name, given) in (None, program.scope_of(given)))
    need(program.owner(name, given) or isinstance(program.scope_of(given), ast.Module))
    later = (
        program.parent(each) for each in program.mentions(name, given) if program.is_current(each, block)
    )
    for use in later:
        is_method = isinstance(use, ast.Attribute) and use.attr not in ("shape", "numpy")
        need(not is_method and not (isinstance(use, ast.Subscript) and not names.is_read(use)))
    text = "\n".join(line for each in program.neighbours(given) for line in each.lines)
    need("float64" not in text, "the code does not show which dtype it should have")
    draft.insert_before(
        block, f"{name} = {draft.tf(given)}.convert_to_tensor({name}, {draft.tf(given)}.float32)", (3,)
    )
    draft.changes_values = True


def holder_of_variables(program: Program, sources: ast.expr) -> ast.expr | None:
    """The first source that is a model or a module."""
    items = getattr(sources, "elts", [sources])
    kinds = ((each, type(program.value_of(each))) for each in items)
    return next(
        (each for each, kind in kinds if inspect.getattr_static(kind, "trainable_variables", None)), None
    )


def ask_for_variables(draft: Draft, sources: ast.expr, holder: ast.expr) -> None:
    code = f"{draft.operand(holder)}.trainable_variables"
    if len(getattr(sources, "elts", [sources])) == 1:
        draft.replace(sources, code)
    else:
        draft.replace(holder, f"*{code}")
    draft.changes_values = True


def origin(program: Program, given: ast.expr) -> ast.Call | None:
    """The call whose result it is."""
    value = lookup.assigned(program, given) or given
    return value if isinstance(value, ast.Call) else None


def is_gradient(call: ast.Call | None) -> bool:
    return call is not None and callee_name(call) in GRADIENT_METHODS


def without_return(program: Program, call: ast.Call | None) -> ast.FunctionDef | None:
    function = calls.callee(program, call) if call else None
    returns = function and any(
        isinstance(each, ast.Return | ast.Yield) for each in names.in_scope(*function.body)
    )
    return None if returns else function


def add_return(draft: Draft, function: ast.FunctionDef) -> None:
    """Of what its last statement computes."""
    match last := function.body[-1]:
        case ast.Expr(value=value) if isinstance(value, ast.BinOp) or draft.program.qualified(
            getattr(value, "func", value)
        ):
            draft.rewrite(last, f"return {draft.text(value)}")
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AugAssign(target=ast.Name(id=name)):
            draft.insert_after(last, f"return {name}")
        case _:
            raise Unsafe
    draft.changes_values = True
