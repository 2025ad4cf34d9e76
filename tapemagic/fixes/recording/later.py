"""Steps that ran after the tape's block had ended, or while it was paused."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from tapemagic.fixes import actions, ran
from tapemagic.fixes.draft import Draft
from tapemagic.fixes.program import Program
from tapemagic.fixes.refusal import Unsafe, need
from tapemagic.fixes.tapes import Tape
from tapemagic.source import names
from tapemagic.source.modules import callee_name
from tapemagic.trace import Node


def record(draft: Draft, tape: Tape, steps: Sequence[Node]) -> None:
    pauses = {_pause_around(draft, each): each for each in steps}
    for pause in filter(None, pauses):
        _resume(draft, pause, steps)
    if None in pauses:
        _extend_block(draft, tape, [each for each in steps if not _pause_around(draft, each)])


def _pause_around(draft: Draft, step: Node) -> ast.With | None:
    for statement in ran.statements_of(draft.program, step):
        for outer in draft.program.around(statement):
            match outer:
                case ast.With(items=[ast.withitem(context_expr=ast.Call() as call)]):
                    if callee_name(call) == "stop_recording":
                        return outer
    return None


def _resume(draft: Draft, pause: ast.With, steps: Sequence[Node]) -> None:
    """What else the pause holds stays in it."""
    needed = {ran.holder_of(draft.program, each, pause.body) for each in steps}
    places = [at for at, each in enumerate(pause.body) if each in needed]
    if places[0] > 0:
        draft.move(pause.body[places[0] :], pause, after=True)
    elif places[-1] < len(pause.body) - 1:
        draft.move(pause.body[: places[-1] + 1], pause)
    else:
        draft.unwrap(pause)


def _extend_block(draft: Draft, tape: Tape, steps: Sequence[Node]) -> None:
    program = draft.program
    block, following = _block_before(draft, tape, steps[0])
    holders = {need(ran.holder_of(program, each, following)) for each in steps}
    between = following[: max(map(following.index, holders)) + 1]
    last, target = between[-1], list[ast.expr]()
    is_in_call = program.holds(last, tape.call) and _runs_once(draft, tape.call, last)
    if is_in_call:
        need(
            not isinstance(tape.target, ast.Name),
            "the step is computed in another argument of the gradient call",
        )
        between, target = between[:-1], [tape.target]
    moved = _with_inputs(program, between, holders, target)
    need(
        not actions.updates_weights(program, *between),
        "weights are updated between the tape and the lines that must move",
    )
    need(not any(isinstance(each, ast.Return) for each in between))
    if tape.calls_in(*moved):  # a tape that is not persistent would stop recording there
        tape.make_persistent()
    draft.move(moved, block.body[-1], after=True)
    if is_in_call:
        asked = sorted(tape.calls_in(*following), key=program.position)
        name = draft.new_name(
            f"target_{asked.index(tape.call) + 1}" if len(asked) > 1 else "target", tape.call
        )
        draft.insert_after(
            block.body[-1], f"{name} = {draft.text(tape.target)}", (2, *program.position(tape.call))
        )
        draft.replace(tape.target, name)


def _block_before(draft: Draft, tape: Tape, step: Node) -> tuple[ast.With, list[ast.stmt]]:
    """The block that the step follows, and the statements after it."""
    for block in reversed(tape.blocks):
        for outer in dict.fromkeys([block, tape.outermost(block)]):
            siblings = draft.program.block_of(outer)
            following = siblings[siblings.index(outer) + 1 :]
            if ran.holder_of(draft.program, step, following):
                return block, following
    raise Unsafe("the line that must move is not beside the tape's block")


def _runs_once(draft: Draft, call: ast.Call, statement: ast.stmt) -> bool:
    guards = names.Comprehension | ast.IfExp | ast.BoolOp
    outers = draft.program.around(call)
    is_plain = draft.program.statement_of(call) is statement and statement in outers
    return is_plain and not any(isinstance(each, guards) for each in outers)


def _with_inputs(
    program: Program, between: list[ast.stmt], holders: set[ast.stmt], target: list[ast.expr]
) -> list[ast.stmt]:
    """The holders, and the statements that they cannot pass."""
    moved: list[ast.stmt] = []
    for each in reversed(between):
        gives = names.meet(names.written(each), names.read(*target, *moved) | names.written(*moved))
        is_ordered = actions.share_state(program, [each], [*moved, *target])
        if each in holders or gives or is_ordered or names.meet(names.read(each), names.written(*moved)):
            moved.insert(0, each)
    return moved
