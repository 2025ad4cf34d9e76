"""What a piece of code does beside computing, which decides whether it may move or run again.

The recorder tells what each line did. It sees neither NumPy's draws, nor code that ran outside the check or
not at all, so the calls that the code spells out count as well.
"""

from __future__ import annotations

import ast
import random
from collections.abc import Iterator, Sequence

import numpy as np

from tapemagic.fixes import calls
from tapemagic.fixes.program import Program
from tapemagic.source import names
from tapemagic.source.modules import callee_name
from tapemagic.trace import Acted, Action

_UPDATES = ("apply_gradients", "apply", "minimize", "fit", "train_on_batch", "set_weights")
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_DRAWS = {name for each in _GENERATORS for name in dir(each) if name[0] != "_"} | {"rvs", "dropout"}
RUN_BY_OBJECT = ("call", "__call__", "__init__", "build")


def draws(program: Program, *nodes: ast.AST) -> bool:
    """Whether it takes from a stream, of random numbers or of elements."""
    return _was_seen(program, "draws", nodes) or any(_draws(program, each) for each in _calls(program, nodes))


def updates_weights(program: Program, *nodes: ast.AST) -> bool:
    """Whether it runs an optimizer or writes to a variable."""
    called = map(callee_name, _calls(program, nodes))
    return _was_seen(program, "writes", nodes) or any(
        name in _UPDATES or name.startswith("assign") for name in called
    )


def makes_weights(program: Program, *nodes: ast.AST) -> bool:
    """Whether it makes a variable, a layer, a model or an object that may hold one."""
    return _was_seen(program, "makes-weights", nodes) or any(
        _makes_weights(program, each, nodes) for each in _calls(program, nodes)
    )


def opens_tape(program: Program, *nodes: ast.AST) -> bool:
    return _was_seen(program, "opens-tape", nodes) or any(map(makes_tape, names.inside(*nodes)))


def is_tape_block(program: Program, node: ast.AST) -> bool:
    if not isinstance(node, ast.With):
        return False
    opened = (each.lines[0] for each in program.modules.actions if each.action == "opens-tape")
    place = program.module_of(node).filename, node.lineno
    return place in ((each.filename, each.number) for each in opened) or any(
        makes_tape(each.context_expr) for each in node.items
    )


def makes_tape(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and callee_name(node) == "GradientTape"


def share_state(program: Program, these: Sequence[ast.AST], those: Sequence[ast.AST]) -> bool:
    """Whether their order matters in a way that their names do not show."""
    if draws(program, *these) and draws(program, *those):
        return True
    one, other = (
        {names.dotted(each.func) or "" for each in _calls(program, part) if not program.qualified(each.func)}
        for part in (these, those)
    )
    return names.meet(one, other) and _was_seen(program, "keeps-state", [*these, *those])


def _was_seen(program: Program, action: Action, nodes: Sequence[ast.AST]) -> bool:
    spans = [
        (program.module_of(each).filename, each.lineno, each.end_lineno or 0)
        for each in nodes
        if isinstance(each, ast.stmt | ast.expr)
    ]
    return any(
        filename == name and first <= number <= last
        for event in program.modules.actions
        for did, filename, number in _by_line(event)
        if did == action
        for name, first, last in spans
    )


def _by_line(event: Acted) -> Iterator[tuple[Action, str, int]]:
    """To its caller, what a layer writes is its own state, and the weights that it builds are made once."""
    action = event.action
    for line in event.lines:
        yield action, line.filename, line.number
        if (line.function or "").rpartition(".")[2] in ("call", "__call__", "build"):
            if action == "makes-weights":
                return
            action = "keeps-state" if action == "writes" else action


def _calls(program: Program, nodes: Sequence[ast.AST]) -> list[ast.Call]:
    """Its own, and those of the functions that it names."""
    running = calls.with_callees(program, *nodes)
    named = (each for each in running if each in nodes or getattr(each, "name", "") not in RUN_BY_OBJECT)
    return [each for each in names.inside(*named) if isinstance(each, ast.Call)]


def _draws(program: Program, call: ast.Call) -> bool:
    if full := program.qualified(call.func):
        return "random" in full.split(".") or callee_name(call) in ("rvs", "dropout")
    return callee_name(call) in (_DRAWS if isinstance(call.func, ast.Attribute) else ("next",))


def _makes_weights(program: Program, call: ast.Call, around: Sequence[ast.AST]) -> bool:
    name, full = callee_name(call), program.qualified(call.func).split(".")
    if name in ("Variable", "add_weight") or (
        full[0] == "keras" and name[:1].isupper() and "losses" not in full
    ):
        return True
    made = program.definition(name, call) if isinstance(call.func, ast.Name) else None
    if isinstance(made, ast.ClassDef) and made not in around:
        return bool(made.bases) or makes_weights(program, made, *around)
    return False
