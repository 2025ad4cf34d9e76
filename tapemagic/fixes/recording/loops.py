"""A tape and a loop that are nested the wrong way round."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from tapemagic.fixes import actions, ran
from tapemagic.fixes.draft import Draft
from tapemagic.fixes.program import Program
from tapemagic.fixes.refusal import need
from tapemagic.fixes.tapes import Tape
from tapemagic.source import names
from tapemagic.trace import Node, Trace


def spans_rounds(program: Program, tape: Tape, steps: Sequence[Node]) -> bool:
    """Whether each round of a loop has a tape of its own, and the steps are in another, or after all."""
    for loop in program.loops_around(tape.block)[:1]:
        after = [] if program.holds(loop, tape.call) else _following(program, loop)
        return any(
            ran.holder_of(program, each, tape.block.body if each.timing == "before" else after)
            for each in steps
        )
    return False


def open_around_loop(draft: Draft, tape: Tape, trace: Trace) -> None:
    program, block = draft.program, tape.block
    loop, *outer = program.loops_around(block)
    need(block in loop.body and block.items == [tape.item] and tape.item.optional_vars)
    following = [] if program.holds(loop, tape.call) else _following(program, loop)
    holders = {ran.holder_of(program, each, following) for each in trace.nodes if each.timing == "after"}
    rest = following[: max((following.index(each) + 1 for each in holders if each), default=0)]
    need(
        not tape.calls_in(*rest) and not actions.updates_weights(program, loop, *rest),
        "the loop updates weights or takes gradients, so one tape cannot span it",
    )
    renewed = names.bound(*(each for one in outer[:1] for each in one.body if not program.holds(each, loop)))
    need(
        not outer or names.meet(renewed, names.written(block)),
        "an outer loop carries the value on, so the tape would have to span that too",
    )
    if tape.calls_in(loop):
        tape.make_persistent()
    header = _header(draft, tape)
    draft.unwrap(block)
    draft.enclose([loop, *rest], header)


def open_for_each_step(draft: Draft, tape: Tape, loop: names.Loop) -> None:
    """A loop that trains needs a new recording for each step."""
    program, block = draft.program, tape.block
    need(block.items == [tape.item] and tape.item.optional_vars and tape.calls_in(loop) == [tape.call])
    asking = need(program.holder_in(loop.body, tape.call))
    draft.changes_values = True
    if block.body == [loop]:
        draft.enclose(need(loop.body[: loop.body.index(asking)]), _header(draft, tape))
        draft.unwrap(block)
    else:
        need(_following(program, block)[:1] == [loop] and asking is loop.body[0])
        draft.move([block], asking)


def _following(program: Program, statement: ast.stmt) -> list[ast.stmt]:
    block = program.block_of(statement)
    return block[block.index(statement) + 1 :]


def _header(draft: Draft, tape: Tape) -> str:
    return f"with {draft.text(tape.constructor)} as {tape.name}:"
