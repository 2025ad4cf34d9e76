"""A Keras metric that serves as a loss gives way to the loss of the same name, or to the plain value."""

from __future__ import annotations

import ast

from tapemagic.fixes.draft import Draft
from tapemagic.fixes.refusal import Unsafe, need
from tapemagic.fixes.variables.holder import Holder
from tapemagic.source import names
from tapemagic.source.modules import callee_name

_ALSO_LOSSES = (
    "BinaryCrossentropy",
    "CategoricalCrossentropy",
    "CategoricalHinge",
    "Hinge",
    "KLDivergence",
    "MeanAbsoluteError",
    "MeanAbsolutePercentageError",
    "MeanSquaredError",
    "MeanSquaredLogarithmicError",
    "Poisson",
    "SparseCategoricalCrossentropy",
    "SquaredHinge",
)


def use_loss(draft: Draft, call: ast.Call) -> None:
    """`call` runs the metric, or its `update_state`."""
    program, is_update = draft.program, callee_name(call) == "update_state"
    metric: ast.expr = need(getattr(call.func, "value", None)) if is_update else call.func
    holder = None if isinstance(metric, ast.Call) else Holder(program, metric)
    making = need(holder.binding).value if holder else metric
    if not isinstance(making, ast.Call) or making.args:
        raise Unsafe
    kind = callee_name(making)
    need(program.qualified(making.func) == f"keras.metrics.{kind}")
    draft.changes_values = True  # a metric averages over its calls
    uses = holder.mentions if holder else []
    if kind in _ALSO_LOSSES and all(getattr(program.parent(each), "func", None) is each for each in uses):
        draft.replace(making.func, draft.name(f"keras.losses.{kind}", making))
        return
    need(all(each.arg == "name" for each in making.keywords) and not call.keywords)
    results = _results_after(draft, call, metric) if is_update else [call]
    statement = program.statement_of(call)
    if kind == "Mean" and not isinstance(call.args[0], ast.Name):
        name = draft.new_name("term", call)
        draft.insert_before(statement, f"{name} = {draft.text(call.args[0])}")
        draft.replace(call.args[0], name)
    else:
        need(all(map(names.dotted, call.args)), "the metric's arguments would be computed twice")
    arguments = ", ".join(map(draft.text, call.args))
    if not is_update:
        draft.insert_before(statement, f"{draft.text(metric)}.update_state({arguments})")
    for each in results:
        draft.replace(each, _of_this_batch(draft, call, kind, arguments))


def _results_after(draft: Draft, update: ast.Call, metric: ast.expr) -> list[ast.Call]:
    statement = draft.program.statement_of(update)
    block = draft.program.block_of(statement)
    need(not draft.program.loops_around(statement) or isinstance(draft.program.parent(statement), ast.With))
    for each in block[block.index(statement) + 1 :]:
        called = [one for one in ast.walk(each) if isinstance(one, ast.Call)]
        if found := [one for one in called if names.dotted(one.func) == f"{names.dotted(metric)}.result"]:
            return found
        need(not names.meet(names.written(each), names.read(*update.args)))
    raise Unsafe("the metric's result is also read elsewhere")


def _of_this_batch(draft: Draft, at: ast.Call, kind: str, arguments: str) -> str:
    if kind == "Mean":
        need(len(at.args) == 1)
        return f"{draft.tf(at)}.reduce_mean({arguments})"
    if kind == "RootMeanSquaredError":
        return f"{draft.tf(at)}.sqrt({_of_this_batch(draft, at, 'MeanSquaredError', arguments)})"
    need(kind in _ALSO_LOSSES)
    return f"{draft.name(f'keras.losses.{kind}', at)}()({arguments})"
