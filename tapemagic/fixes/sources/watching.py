"""Makes a tape watch a source from before its first use."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Sequence

from tapemagic.fixes.draft import Draft
from tapemagic.fixes.program import Program
from tapemagic.fixes.refusal import Unsafe, need
from tapemagic.fixes.sources import lookup
from tapemagic.fixes.tapes import Tape
from tapemagic.fixes.variables.holder import Holder
from tapemagic.fixes.variables.retire import initial_tensor
from tapemagic.source import names
from tapemagic.source.modules import argument, callee_name
from tapemagic.trace import Line, Trace


def watch(draft: Draft, trace: Trace, positions: Sequence[int]) -> None:
    """A watch of the same sources that comes too late is taken out."""
    program, tape = draft.program, Tape(draft, trace.line)
    need(tape.is_at_home)
    found = [lookup.expression(program, tape, trace, each) for each in positions]
    wanted = list(filter(None, found)) if all(found) else [tape.sources]
    covered = positions if all(found) else range(len(trace.sources))
    need(not any(is_of_keras(trace, each) for each in covered), "`watch` refuses a Keras 3 variable")

    by_place: dict[ast.stmt | None, list[ast.expr]] = defaultdict(list)
    for each in wanted:
        by_place[_made_in_block(program, tape, each)].append(each)
    for maker, group in by_place.items():
        texts = ", ".join(map(draft.text, group))
        code = f"{tape.name}.watch({texts if len(group) == 1 else f'[{texts}]'})"
        order = (-1, *texts.encode())
        if maker:
            draft.insert_after(maker, code, order)
        else:
            draft.insert_before(tape.blocks[0].body[0], code, order)
    codes = set(map(ast.unparse, wanted))
    for call in tape.calls_in(*tape.blocks, methods=("watch",)):
        given = need(argument(call, 0, "tensor"))
        if set(map(ast.unparse, getattr(given, "elts", [given]))) <= codes:
            draft.delete(program.statement_of(call))


def is_meant_as_variable(program: Program, call: ast.Call) -> bool:
    """Whether the code goes on to assign to a source of the call, or hands it to an optimizer."""
    sources = argument(call, 1, "sources", "source")
    codes = {ast.unparse(each) for each in (sources, *lookup.leaves(program, sources))} if sources else set()
    for each in (one for one in ast.walk(program.scope_of(call)) if isinstance(one, ast.Call)):
        name, parts = callee_name(each), list[ast.AST]()
        if name.startswith("assign"):
            parts = [getattr(each.func, "value", each)]
        elif name in ("apply_gradients", "apply"):
            parts = [one for one in names.inside(*each.args) if not program.holds(call, one)]
        if any(ast.unparse(one) in codes for one in parts if isinstance(one, ast.expr)):
            return True
    return False


def make_variables(draft: Draft, trace: Trace, positions: Sequence[int]) -> None:
    program, tape = draft.program, Tape(draft, trace.line)
    for position in positions:
        source = need(lookup.expression(program, tape, trace, position))
        holder = Holder(program, source)
        value = need(holder.binding).value
        need(not program.loops_around(value) and not program.holds(tape.block, value))
        for inner in (each for each in ast.walk(value) if isinstance(each, ast.Call)):
            if callee_name(inner) == "Variable":
                draft.replace(inner, initial_tensor(draft, inner))
        draft.replace(value, f"{draft.tf(value)}.Variable({draft.text(value)})")


def is_of_keras(trace: Trace, position: int) -> bool:
    node = trace.nodes[trace.sources[position].node]
    return node.kind == "variable" and "/" in f"{node.name}{trace.sources[position].name}"


def watch_variables(draft: Draft, line: Line) -> None:
    """Drops `watch_accessed_variables=False`."""
    constructor = Tape(draft, line).constructor
    need(argument(constructor, 1, "watch_accessed_variables"))
    draft.set_arguments(constructor, {1 if len(constructor.args) > 1 else "watch_accessed_variables": None})


def assign_in_place(draft: Draft, statement: ast.stmt) -> None:
    """`w = w - step` becomes `w.assign_sub(step)`."""
    match statement:
        case ast.AugAssign(target=target, op=ast.Add() | ast.Sub() as op, value=value):
            draft.rewrite(statement, f"{draft.text(target)}.{_adding(op)}({draft.text(value)})")
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            for at, value in enumerate(values):
                need(not names.meet(names.read(value), filter(None, map(names.dotted, targets[:at]))))
            draft.rewrite(
                statement, "\n".join(_assignment(draft, *pair) for pair in zip(targets, values, strict=True))
            )
        case ast.Assign(targets=[target], value=ast.ListComp(elt=value, generators=[source])):
            draft.rewrite(statement, _assigning_loop(draft, target, value, source))
        case ast.Assign(targets=[target], value=value):
            draft.rewrite(statement, _assignment(draft, target, value))
        case _:
            raise Unsafe


def _assigning_loop(draft: Draft, target: ast.expr, value: ast.expr, source: ast.comprehension) -> str:
    """For `weights = [w - g for w, g in zip(weights, gradients)]`."""
    items, lists = getattr(source.target, "elts", ()), getattr(source.iter, "args", ())
    weight = need(
        next((one for one, each in zip(items, lists, strict=False) if names.same(each, target)), None)
    )
    need(not source.ifs and names.dotted(getattr(source.iter, "func", None)) == "zip")
    need(not any(draft.program.mentions(each, target) for each in names.bound(source.target)))
    header = f"for {draft.text(source.target)} in {draft.text(source.iter)}:"
    return f"{header}\n    {_assignment(draft, weight, value)}"


def _assignment(draft: Draft, target: ast.expr, value: ast.expr) -> str:
    need(any(names.same(each, target) for each in ast.walk(value)))
    draft.changes_values |= bool(names.dotted(target)) and Holder(draft.program, target).is_kept_by_reference
    match value:
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as op, right=step) if names.same(left, target):
            if any(isinstance(each, ast.Name) for each in ast.walk(step)):  # a number would not be broadcast
                return f"{draft.text(target)}.{_adding(op)}({draft.text(step)})"
    return f"{draft.text(target)}.assign({draft.text(value)})"


def _adding(op: ast.operator) -> str:
    return "assign_add" if isinstance(op, ast.Add) else "assign_sub"


def _made_in_block(program: Program, tape: Tape, source: ast.expr) -> ast.stmt | None:
    """The statement of the block that binds the source last. Refuses one that is not there by its end."""
    need(not any(isinstance(each, ast.Call | names.Comprehension) for each in ast.walk(source)))
    used, scope = names.read(source), program.scope_of(tape.call)
    need(not any(isinstance(program.owner(names.root(each), source), names.Comprehension) for each in used))
    start, end = program.position(tape.blocks[0]), program.position(program.statement_of(tape.call))
    makers = [
        each
        for each in names.in_scope(*ast.iter_child_nodes(scope))
        if isinstance(each, ast.Assign | ast.AugAssign | ast.Expr | ast.For)
        and start < program.position(each) < end
        and names.meet(names.written(each.target if isinstance(each, ast.For) else each), used)
    ]
    if not makers:
        return None
    last = max(makers, key=program.position)
    need(isinstance(last, ast.Assign | ast.AugAssign) and program.holder_in(tape.blocks, last))
    return last
