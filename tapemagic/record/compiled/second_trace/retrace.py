"""Finds the gradient calls in a function whose first trace was not seen.

A finished graph does not show them: a None gradient leaves no op behind. So the Python function is traced
a second time, unless that could change anything. The graph that runs is always the original.
"""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import functools
import itertools
from typing import Any

import tensorflow as tf

from tapemagic.record.compiled.outline import has_backward_ops, written_inputs
from tapemagic.record.compiled.second_trace.purity import SideEffect
from tapemagic.record.compiled.second_trace.side_effects import NewVariable, without_side_effects
from tapemagic.record.graphs.calls import calls_under
from tapemagic.record.graphs.functions import all_ops, graphs_of
from tapemagic.record.graphs.notes import GraphCall, OpNote, Symbol, notes_of
from tapemagic.record.history.values import Value
from tapemagic.record.lines.sites import callers
from tapemagic.record.state import State
from tapemagic.source import definitions
from tapemagic.source.modules import argument, callee_name
from tapemagic.tf import internals
from tapemagic.tf.internals import Graph, Operation, autograph, graphs, optimizers
from tapemagic.tf.patches import OWN_FOLDER
from tapemagic.trace import GapKind

_METHODS = frozenset(seam.name for seam in internals.GRADIENT_METHODS) | {"gradients", "hessians"}


def calling_line() -> tuple[str, int]:
    """The innermost line outside TensorFlow itself."""
    stack = internals.mapped_stack()
    frames = (stack[position] for position in range(len(stack) - 1, -1, -1))
    found = next(each for each in frames if not _is_machinery(each.filename))
    return found.filename, autograph.true_line(found.filename, found.lineno)


def find_calls(state: State, original: Any, args: Any, kwargs: Any, options: Any) -> None:
    if not (has_backward_ops(original.graph) or _code_takes_gradient(state, original.graph)):
        return
    missed = functools.partial(_missed, state, options)
    if not state.listeners:  # only a check is worth running the user's Python again
        return missed("traced-earlier", "it was then called from a function that was traced outside a check")
    if graphs.has_other_workers():
        return missed("traced-earlier", "a second trace would renumber the ops that the workers share")
    try:
        with without_side_effects(state):
            second = graphs.trace_again(args, kwargs, graphs.second_trace_options(options, original))
    except NewVariable:
        return missed("other-python-values")
    except SideEffect as effect:
        code = effect.line and state.modules[effect.line.filename].text(effect.line.number).strip()
        return missed(
            "traced-earlier", "a second trace could change your program" + f", at `{code}`" * bool(code)
        )
    except Exception as error:
        return missed("traced-earlier", f"a second trace raised {type(error).__name__}")
    notes = state.notes_on(original.graph)
    if _same_structure(original.graph, second.graph):
        notes.second = second
        return None
    calls = [_fitted(state, call, second.graph, original.graph) for call in notes_of(second.graph).calls]
    notes.calls = [call for call in calls if call]
    # An inner function that both graphs call has a second trace of its own.
    found = {call for _, call in calls_under(original.graph)}
    is_lost = any(path and call not in found for path, call in calls_under(second.graph))
    is_inner = not tf.executing_eagerly()  # the outer function's notes will outlast these
    if is_lost or is_inner or None in calls or (not found and has_backward_ops(original.graph)):
        missed("other-python-values")
    return None


def repeat_failure(state: State, args: Any, kwargs: Any, options: Any) -> Exception | None:
    """Traces a function that an earlier error left empty, to see the gradient call behind that error."""
    _missed(state, options, "broken-function")
    try:
        with contextlib.suppress(NewVariable, SideEffect), without_side_effects(state):
            graphs.trace_again(args, kwargs, options)
    except Exception as error:
        return error
    return None


def _missed(state: State, options: Any, kind: GapKind, detail: str = "") -> None:
    name = options.name if optimizers.fitted_model(callers()) is None else ""
    state.missed(kind, state.sites.here().line, name, detail)


def _is_machinery(filename: str) -> bool:
    return (
        graphs.is_tensorflows(filename)
        or filename.startswith(OWN_FOLDER)
        or filename.endswith("contextlib.py")
    )


def _code_takes_gradient(state: State, graph: Graph) -> bool:
    """Whether a function that made an op of the graph holds a gradient call."""
    places = {
        (frame.filename, frame.lineno)
        for op in all_ops(graph)
        for frame in itertools.dropwhile(lambda frame: frame.name != graphs.TRACING_FRAME, op.traceback or ())
        if not _is_machinery(frame.filename)
    }
    functions = {
        state.modules[filename].function_around(autograph.true_line(filename, number))
        for filename, number in places
    }
    return any(
        isinstance(node, ast.Call) and callee_name(node) in _METHODS
        for function in filter(None, functions)
        for node in ast.walk(function)
    )


def _same_structure(original: Graph, second: Graph) -> bool:
    """Constants and names may differ: they do not change the flow."""
    return _variables(original) == _variables(second) and _outline(original) == _outline(second)


def _outline(graph: Graph) -> list[object]:
    places = {op: position for position, op in enumerate(graph.get_operations())}
    return [
        (op.type, [(places[each.op], each.value_index) for each in op.inputs], *map(_outline, graphs_of(op)))
        for op in places
    ]


def _variables(graph: Graph) -> list[int]:
    return [id(each) for each in graph.external_captures if each.dtype == tf.resource]


def _fitted(state: State, call: GraphCall, second: Graph, original: Graph) -> GraphCall | None:
    """The second trace's call, moved to the original graph by the lines that made its ops."""
    tape, module = call.tape, state.modules[call.stack[0]]
    block = tape.traced_at and state.modules[tape.traced_at[0]].statement_at(tape.traced_at[1])
    target = argument(
        module.call_at(dataclasses.replace(call.line, number=call.stack[1], span=None), call.method),
        0,
        "target",
    )
    if not (tape.traced_at and isinstance(block, ast.With) and isinstance(target, ast.Name)):
        return None
    if not set(_variables(original)) <= set(_variables(second)):
        return None  # the names now stand for other variables

    def made_by(op: Operation, filename: str, statements: list[Any]) -> bool:
        lines = [
            autograph.true_line(filename, frame.lineno)
            for frame in op.traceback or ()
            if frame.filename == filename
        ]
        return any(each.lineno <= line <= each.end_lineno for each in statements for line in lines)

    found = definitions.reaching(module, module.scope_of(target), target.id, target)[0]
    assignments = [module.statement_at(each.value.lineno) for each in found]
    operations = original.get_operations()
    results = [op for op in operations if op.outputs and made_by(op, module.filename, assignments)]
    symbols = [each for each in (*call.sources, *tape.watches) if isinstance(each, Symbol)]
    arguments = {each.name for each in original.inputs} & {each.name for each in second.inputs}
    if not results or any(each.name not in arguments for each in symbols):
        return None

    def moved(tensor: Value | Symbol) -> Value | Symbol:
        return tensor._replace(graph=id(original)) if isinstance(tensor, Symbol) else tensor

    clock = tape.start - 1
    for op in operations:
        inside = made_by(op, tape.traced_at[0], [block])
        clock = call.clock if inside else clock
        notes_of(original).ops[op.name] = OpNote((tape,) if inside else (), clock, ())
        clock = call.clock + 1 if op is results[-1] else clock
    tape.watches = {moved(each): tape.start for each in tape.watches}  # type: ignore[arg-type]
    return dataclasses.replace(
        call,
        targets=[Symbol(id(original), results[-1].outputs[0].name)],
        sources=[moved(each) for each in call.sources],
        watched=_not_written(call.watched, original),
        gradients=None,
        blocked={},
        backflow={},
        stale=True,
    )


def _not_written(variables: list[Value], graph: Graph) -> list[Value]:
    """The graph may well ask for the others' gradients, though the second trace does not."""
    names = {graph.inputs[position].name for position in written_inputs(graph)}
    written = {id(outer) for outer, inner in graph.captures if inner.name in names}
    return [each for each in variables if id(each.tensor()) not in written]
