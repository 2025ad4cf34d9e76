"""Asks for the tensor that the target was computed from, in place of its slice or its copy."""

from __future__ import annotations

import ast

from tapemagic.fixes.draft import Draft
from tapemagic.fixes.recording.repeats import history
from tapemagic.fixes.refusal import need
from tapemagic.fixes.sources import lookup
from tapemagic.fixes.tapes import Tape
from tapemagic.source import names
from tapemagic.source.modules import callee_name
from tapemagic.trace import Trace

_COPIES = ("identity", "convert_to_tensor", "constant", "Variable", "cast")
_REARRANGEMENTS = ("reshape", "transpose", "squeeze", "expand_dims")
_OWN_COPIES = ("numpy", "value", "read_value")


def use_original(draft: Draft, trace: Trace, position: int, meant: int) -> None:
    program, tape = draft.program, Tape(draft, trace.line)
    source = need(lookup.expression(program, tape, trace, position))
    making = lookup.assigned(program, source) or source
    if (base := viewed(making)) is not None:
        need(source is tape.sources and trace.method == "gradient" and len(trace.sources) == 1)
        is_sparse = any("Gather" in each.op and meant in each.inputs for each in trace.nodes)
        need(not is_sparse and _is_original(trace, position, meant) and _is_unchanged(draft, making, tape))
        whole, name = draft.text(making), need(names.dotted(base))
        before, after = (
            whole.split(name, 1) if isinstance(making, ast.Subscript) else whole.split(f"({name}", 1)
        )
        draft.replace(source, name)
        opening = "" if isinstance(making, ast.Subscript) else "("
        return draft.replace(tape.call, f"{before}{opening}{draft.text(tape.call)}{after}")

    original = _behind_copies(making)
    need(original is not making and names.dotted(original) and _is_unchanged(draft, making, tape))
    uses = [each for each in ast.walk(tape.block) if names.same(each, original) and names.is_read(each)]
    if trace.nodes[meant].kind in ("variable", "read") or program.position(making) > program.position(
        tape.block
    ):
        need(
            trace.nodes[meant].kind != "constant" or trace.nodes[meant].op,
            "what the source was copied from is no tensor",
        )
        return draft.replace(source, draft.text(original))
    for each in need(uses):  # the copy was made to be the source, so the target should use it
        need(not isinstance(program.parent(each), ast.Attribute))
        draft.replace(need(each if isinstance(each, ast.expr) else None), draft.text(source))
    return None


def viewed(value: ast.expr) -> ast.expr | None:
    """What it picks from or rearranges. The same step on the gradient gives that part of the gradient."""
    if isinstance(value, ast.Call) and callee_name(value) in _REARRANGEMENTS and value.args:
        return value.args[0]
    return value.value if isinstance(value, ast.Subscript) else None


def _is_original(trace: Trace, position: int, meant: int) -> bool:
    """Whether one step leads from it to the source."""
    given = trace.nodes[trace.sources[position].node].inputs[0]
    return meant in (given, *(trace.nodes[given].inputs[:1] if trace.nodes[given].kind == "read" else ()))


def _behind_copies(value: ast.expr) -> ast.expr:
    while isinstance(value, ast.Call):
        if callee_name(value) in _COPIES and value.args:
            value = value.args[0]
        elif callee_name(value) in _OWN_COPIES and isinstance(value.func, ast.Attribute):
            value = value.func.value
        else:
            break
    return value


def _is_unchanged(draft: Draft, making: ast.expr, tape: Tape) -> bool:
    """Whether the names in it mean the same at the gradient call."""
    program = draft.program
    since = [
        each
        for each in history(program, program.statement_of(tape.call))
        if program.position(each) >= program.position(program.statement_of(making))
    ]
    is_visible = program.scope_of(making) is program.scope_of(tape.call)
    return is_visible and not names.meet(names.written(*since), names.read(making))
