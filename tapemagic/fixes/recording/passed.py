"""A step whose result is handed to the function that opens the tape."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from tapemagic.fixes import actions, calls, ran
from tapemagic.fixes.draft import Draft
from tapemagic.fixes.program import Program
from tapemagic.fixes.refusal import need
from tapemagic.fixes.tapes import Tape
from tapemagic.source import names
from tapemagic.trace import Node


def compute_in_callee(draft: Draft, tape: Tape, steps: Sequence[Node]) -> bool:
    """The function takes the step's inputs in place of its result. False if the result is no argument."""
    program = draft.program
    function = program.scope_of(tape.block)
    if not isinstance(function, ast.FunctionDef):
        return False
    running = {each for step in steps for each in ran.statements_of(program, step)}
    found = [
        (site, name, given, origin)
        for site in calls.sites(program, function)
        for name, given in calls.passed(program, site, function).items()
        if (origin := _origin(program, given)) and program.statement_of(origin) in running
    ]
    if not found:
        return False
    need(len(found) == 1 and len(calls.references(program, function)) == 1)
    site, name, given, origin = found[0]
    statement = program.statement_of(origin)
    need(all(statement in ran.statements_of(program, each) for each in steps) and given in site.args)
    first_use = next(each for each in program.mentions(name, tape.block))
    need(program.holds(tape.block, first_use) and not actions.makes_weights(program, origin))

    inputs = need(_inputs(program, origin, site, function))
    anchor = next(each for each in tape.block.body if not tape.is_watch(each))
    need(
        program.position(anchor) <= program.position(first_use),
        "the tape watches the result that is passed in",
    )
    draft.insert_before(anchor, f"{name} = {draft.text(origin)}")
    parameter = next(each for each in function.args.args if each.arg == name)
    need(
        not function.args.defaults
        or function.args.args.index(parameter) < len(function.args.args) - len(function.args.defaults)
    )
    draft.replace(parameter, ", ".join(inputs))
    draft.replace(given, ", ".join(inputs))
    if isinstance(given, ast.Name):
        uses = [
            each for each in program.mentions(given.id, given) if program.is_current(each, since=statement)
        ]
        if len(uses) == 2:
            draft.delete(statement)
        else:
            draft.changes_values = True  # it runs twice, which dropout and running statistics notice
    return True


def _origin(program: Program, given: ast.expr) -> ast.expr | None:
    """The argument, or what the statement above assigns to it."""
    if not isinstance(given, ast.Name):
        return given if isinstance(given, ast.Call | ast.BinOp) else None
    statement = program.statement_of(given)
    block, changed = program.block_of(statement), set[str]()
    for each in reversed(block[: block.index(statement)]):
        if given.id in names.written(each):
            is_plain = isinstance(each, ast.Assign) and names.same(each.targets[0], given)
            is_intact = not names.meet(names.read(each), changed | {given.id})
            return getattr(each, "value", None) if is_plain and is_intact else None
        changed |= names.written(each)
    return None


def _inputs(program: Program, origin: ast.expr, site: ast.Call, function: ast.FunctionDef) -> list[str]:
    """The names to pass. What is only called, and is global, the function can see for itself."""
    shared = {
        name for name, given in calls.passed(program, site, function).items() if names.dotted(given) == name
    }
    own, found = names.local_names(function), {}
    for each in sorted((one for one in ast.walk(origin) if isinstance(one, ast.Name)), key=program.position):
        parent = program.parent(each)
        is_callee = getattr(parent, "func", None) is each or isinstance(parent, ast.Attribute)
        if each.id in shared or (each.id == "self" and program.class_of(each) is program.class_of(function)):
            continue
        need(each.id not in own, "the function already has a variable with the name of an input")
        if program.owner(each.id, each) or not is_callee:
            found[each.id] = each
    return list(found)
