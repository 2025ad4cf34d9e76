"""Which statements must run again to compute a value anew, and whether they can."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from tapemagic.fixes import actions, calls
from tapemagic.fixes.draft import Draft
from tapemagic.fixes.program import Program
from tapemagic.fixes.refusal import need
from tapemagic.fixes.tapes import Tape
from tapemagic.source import names


def history(program: Program, statement: ast.stmt) -> list[ast.stmt]:
    """What ran before it in its function, or else in its cell and the earlier ones."""
    found: list[ast.stmt] = []
    for outer in (statement, *program.around(statement)):
        if isinstance(outer, ast.stmt):
            block = program.block_of(outer)
            found[:0] = block[: block.index(outer)]
    if isinstance(program.scope_of(statement), ast.Module):
        cells = program.neighbours(statement)
        earlier = cells[: cells.index(program.module_of(statement))]
        found[:0] = [each for module in earlier for each in module.tree.body]
    return found


def out_of_tapes(program: Program, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
    """With each tape's block replaced by what it holds."""
    found = []
    for each in statements:
        is_tape = actions.is_tape_block(program, each)
        found += out_of_tapes(program, each.body) if isinstance(each, ast.With) and is_tape else [each]
    return found


def with_dependents(earlier: Sequence[ast.stmt], seeds: set[ast.stmt], wanted: set[str]) -> set[ast.stmt]:
    """Adds the statements that lead from the seeds to the wanted names. No check saw them run."""
    dependent, derived = [], set[str]()
    for each in earlier:
        if not isinstance(each, names.Definition) and (
            each in seeds or names.meet(names.read(each), derived)
        ):
            dependent.append(each)
            derived |= names.written(each)
        else:
            derived -= names.bound(each)
    found = set(seeds)
    for each in reversed(dependent):
        if each in seeds or names.meet(names.written(each), wanted):
            found.add(each)
            wanted = wanted | names.read(each)
    return found


def repeatable(program: Program, statements: list[ast.stmt], earlier: list[ast.stmt]) -> list[ast.stmt]:
    """Adds those that first set what the statements go on to change."""
    found = list(statements)
    for each in reversed(earlier[: earlier.index(statements[-1])]):
        later = [one for one in found if earlier.index(one) > earlier.index(each)]
        if each not in found and names.meet(names.written(each), _inputs(later) & names.written(*found)):
            found = sorted([*found, each], key=earlier.index)
    need(
        not _inputs(found) & names.written(*found),
        "the lines change their own inputs, so a second run would give other values",
    )
    need(
        not (actions.makes_weights(program, *found) or actions.updates_weights(program, *found)),
        "the lines that would run again also make or update weights",
    )
    for each in earlier[earlier.index(found[0]) :]:
        before = [one for one in found if earlier.index(one) < earlier.index(each)]
        used = set(map(names.root, names.read(*before))) | names.bound(*before)
        is_import = isinstance(each, ast.Import | ast.ImportFrom)
        need(
            each in found or is_import or not names.bound(each) & used,
            "a name that those lines use has been given another value since",
        )
    return found


def functions_reading(program: Program, statements: Sequence[ast.stmt]) -> list[ast.FunctionDef]:
    made = names.bound(*statements)
    functions = program.nodes(ast.FunctionDef, statements[0])
    return [each for each in functions if names.meet(names.read(each), made)]


def repeat_in_functions(draft: Draft, tape: Tape | None, statements: Sequence[ast.stmt]) -> None:
    """Each function that reads their results computes them itself."""
    program, made = draft.program, names.bound(*statements)
    need(made == names.written(*statements))
    draft.changes_values = True
    for function in need(functions_reading(program, statements)):
        used = set(map(names.root, names.read(*statements))) | made
        hidden = used & names.local_names(function)
        given = [calls.passed(program, each, function) for each in calls.sites(program, function)]
        is_passed = bool(given) and all(
            names.dotted(each.get(name)) == name for each in given for name in hidden
        )
        need(
            not hidden or (is_passed and not hidden & (made | names.bound(*function.body))),
            "the function has a local variable with a name that those lines use",
        )
        need(function.name not in (*used, "__init__", "build"))
        first = next(each for each in function.body if names.meet(names.read(each), made))
        if tape and program.holds(function, tape.block):
            need(first is tape.block)
            first = next(each for each in tape.block.body if not tape.is_watch(each))
        draft.copy(statements, first)


def _inputs(statements: Sequence[ast.stmt]) -> set[str]:
    """What they read before they bind it."""
    found, own = set[str](), set[str]()
    for each in statements:
        if isinstance(each, ast.For | ast.With):
            header = [each.iter] if isinstance(each, ast.For) else each.items
            targets = names.bound(each.target) if isinstance(each, ast.For) else names.bound(*header)
            used = names.read(*header) | {
                name for name in _inputs(each.body) if names.root(name) not in targets
            }
        else:
            used = names.read(each)
        found |= {part for name in used for part in (name, names.root(name)) if names.root(name) not in own}
        own |= names.bound(each)
    return found
