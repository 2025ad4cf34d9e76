"""Keeps an edit that changes values away from the other users of a helper."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable, Sequence

from tapemagic.fixes import actions, calls
from tapemagic.fixes.draft import Draft
from tapemagic.fixes.program import Program
from tapemagic.fixes.refusal import Unsafe, need
from tapemagic.source import definitions, names
from tapemagic.trace import Line

Alike = Callable[[ast.Call, ast.Call], bool]


def at_the_call(program: Program, reads: Sequence[ast.expr], lines: Sequence[Line]) -> ast.expr | None:
    """The argument that a helper was given, if these are all the reads of that parameter.

    `lines` are the reads' own and then their callers. A step that opens its own tape is no helper, unless
    other code calls it too.
    """
    name, function = reads[0], program.scope_of(reads[0])
    if not (isinstance(name, ast.Name) and isinstance(function, ast.FunctionDef) and lines[1:]):
        return None
    if actions.opens_tape(program, function) and not _others(program, function, lines):
        return None
    if any(
        getattr(each, "arg", None) == "input_signature" for each in names.inside(*function.decorator_list)
    ):
        return None
    call = next((each for each in calls.sites(program, function) if _ran_at(program, each, lines[1:2])), None)
    given = call and calls.passed(program, call, function).get(name.id)
    if not given or set(program.mentions(name.id, name)) != set(reads):
        return None
    return at_the_call(program, [given], lines[1:]) or given


def need_no_other_callers(
    program: Program, node: ast.AST, lines: Collection[Line], alike: Alike = lambda *_: False
) -> None:
    """Of the functions that lead to the node, up to the one that opens the tape."""
    pending = [program.scope_of(node)]
    for function in (each for each in pending if isinstance(each, ast.FunctionDef)):
        own = [each for each in calls.sites(program, function) if _ran_at(program, each, lines)]
        need_alike(program, function.name, own, _others(program, function, lines), alike)
        if not actions.opens_tape(program, function):
            pending += {program.scope_of(each) for each in own}.difference(pending)


def need_no_other_users(program: Program, making: ast.expr, lines: Collection[Line], alike: Alike) -> None:
    """Of an object that is made here and given a name."""
    match program.parent(making):
        case ast.Assign(targets=[ast.Name(id=name)]) as statement:
            reads = [each for each in program.mentions(name, making) if names.is_read(each)]
            reads = [each for each in reads if program.is_current(each, since=statement)]
            own = [each for each in map(program.parent, reads) if _ran_at(program, each, lines)]
            others = [each for each in reads if program.parent(each) not in own]
            need_alike(program, name, own, others if own or len(others) > 1 else [], alike)


def need_alike(
    program: Program, name: str, own: Sequence[ast.AST], others: Iterable[ast.expr], alike: Alike
) -> None:
    for other in sorted(others, key=lambda each: getattr(program.parent(each), "func", None) is not each):
        call = program.parent(other)
        is_fine = (
            isinstance(call, ast.Call)
            and call.func is other
            and any(isinstance(each, ast.Call) and alike(each, call) for each in own)
        )
        need(is_fine, f"`{name}` is also used {_where(program, other)}, which the edit would change too")


def need_only_for(draft: Draft, value: ast.expr, lines: Collection[Line], then: str) -> None:
    """The value must go nowhere but to `lines`. Cells that have yet to run may use it, hence the caution."""
    program = draft.program
    if any(_ran_at(program, each, lines) for each in program.around(value)):
        return
    statement, scope = program.statement_of(value), program.scope_of(value)
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]):
            draft.caution = draft.caution or (
                f"`{name}` then holds {then}" if program.owner(name, value) is None else None
            )
            uses: Sequence[ast.expr] = [
                each
                for each in program.mentions(name, value)
                if names.is_read(each) and _sees(program, each, statement)
            ]
        case ast.Return() if isinstance(scope, ast.FunctionDef):
            name, uses = scope.name, calls.references(program, scope)
            is_model = name in ("call", "__call__")
            draft.caution = f"{'the model' if is_model else f'`{name}`'} then returns {then}"
            if is_model or (len(uses) == 1 and not calls.sites(program, scope)):  # a library calls it
                return
        case _:
            raise Unsafe(f"the value is also used {_where(program, value)}, where it would then be {then}")
    need(uses, f"`{name}` would change too, since it would get {then}")
    for each in uses:
        need_only_for(draft, each, lines, then)


def _sees(program: Program, read: ast.Name, statement: ast.stmt) -> bool:
    """Whether it may get what the statement binds."""
    module, scope = program.module_of(read), program.scope_of(read)
    found, is_certain = definitions.reaching(module, scope, read.id, read)
    if scope is program.scope_of(statement):
        return any(program.holds(statement, each.value) for each in found)
    return not is_certain and program.is_current(read, since=statement)


def _others(program: Program, function: ast.FunctionDef, lines: Collection[Line]) -> list[ast.expr]:
    """A call with the same text is no other, and a function that is only handed to a library has none."""
    found = {each: program.parent(each) for each in calls.references(program, function)}
    own = [call for call in found.values() if _ran_at(program, call, lines)]
    others = [each for each, call in found.items() if not any(names.same(call, one) for one in own)]
    return [] if len(found) == 1 else others


def _ran_at(program: Program, node: ast.AST, lines: Iterable[Line]) -> bool:
    module = program.module_of(node)
    return any(module.call_at(each) is node for each in lines if each.filename == module.filename)


def _where(program: Program, node: ast.expr) -> str:
    return f"in `{program.module_of(node).text(node.lineno).strip()}`"
