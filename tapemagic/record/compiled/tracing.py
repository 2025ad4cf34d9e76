"""Hooks for the tracing of compiled code, which shows the structure of a gradient call."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakSet

import tensorflow as tf

from tapemagic.record import loss_scale
from tapemagic.record.backward import BackwardHooks, GraphPass
from tapemagic.record.compiled.custom_gradients import CustomGradients
from tapemagic.record.compiled.second_trace import retrace
from tapemagic.record.compiled.traces import trace_unfinished
from tapemagic.record.graphs.notes import Gradient, GraphCall, Symbol, drop_notes, notes_of
from tapemagic.record.history.values import Value
from tapemagic.record.parts import Parts
from tapemagic.record.request import Request
from tapemagic.record.state import State, ThreadState
from tapemagic.source import files
from tapemagic.tf.internals import EagerTensor, Graph, Tensor, graphs
from tapemagic.tf.patches import OWN_FOLDER, Hook
from tapemagic.trace import Gap, Line, Readings

_OWN_FILES = [str(each) for each in Path(OWN_FOLDER).rglob("*.py")]


@dataclass
class _OpenTrace:
    is_second: bool
    calls: list[tuple[Graph, GraphCall]] = field(default_factory=list)  # also those of the graphs inside


class Tracing:
    def __init__(self, state: State, backward: BackwardHooks, parts: Parts) -> None:
        self.run_lines: set[Line] = set()  # of the gradient calls that have run
        self._state = state
        self._backward = backward
        self._parts = parts
        self._traced_earlier: WeakSet[Graph] = WeakSet()  # unseen, and looked into in this check
        self._broken: WeakSet[object] = WeakSet()  # Python functions whose failure has been looked at
        self._open: dict[Graph, _OpenTrace] = {}
        self._failed: dict[ThreadState, _OpenTrace] = {}  # until the look-up that asked for it has ended
        self._traced_lines: set[Line] = set()

    def attach(self) -> None:
        patches = self._state.patches
        patches.observe(graphs.CREATE_OP, self._on_graph_op)
        patches.follow(graphs.LOOK_UP_TRACE, self._on_look_up)
        patches.observe(graphs.TRACE, self.on_trace)
        CustomGradients(self._state).attach()

    def flush(self) -> None:
        ran = {(line.filename, line.number) for line in self.run_lines}
        for line in self._traced_lines:
            if (line.filename, line.number) not in ran:
                self._state.missed("never-ran", line)
        self._traced_lines.clear()

    def forget(self) -> None:
        for graph in self._traced_earlier:
            if notes_of(graph).second is None:  # the next check may fare better
                drop_notes(graph)
        for each in (
            self._broken,
            self._traced_earlier,
            self._failed,
            self._backward.graph_ops,
            self.run_lines,
        ):
            each.clear()

    def observe(self, request: Request) -> Hook:
        """A gradient call while a graph is traced."""
        state, graph = self._state, tf.compat.v1.get_default_graph()
        targets = [self._reference(each) for each in request.target_parts if tf.is_tensor(each)]
        scales = [
            each for part in request.target_parts if (each := loss_scale.scale_of(state, part)) is not None
        ]
        call = GraphCall(
            graph=id(graph),
            tape=request.tape,
            clock=state.provenance.tick(),
            line=request.line,
            method=request.method,
            stock_call=request.stock_call,
            replica=request.replica,
            target_name=request.target_name,
            targets=targets,
            sources=[self._reference(each) for each in request.source_tensors],
            names=request.names(),
            identities=request.identities(),
            zeros_for_none=request.zeros_for_none,
            loss_scaled=bool(scales),
            scale=scales[0].name if scales and scales[0].graph is graph else None,
            seeds=request.seeds
            and [each.name if tf.is_symbolic_tensor(each) else each for each in request.seeds],
            callers=request.site.callers,
            watched=request.watched(),
            stack=retrace.calling_line(),
        )
        watcher = GraphPass(self._backward.graph_ops)
        try:
            state.thread.backward = watcher
            result, error = yield None
        finally:
            state.thread.backward = None
        # A Jacobian's loop differentiates ops of its own, in its body.
        own = {op.name for op in graph.get_operations()}
        call.blocked = watcher.blocked
        call.backflow = {name: each for name, each in watcher.tensors.items() if name in own}
        if error is None:
            call.gradients = [_gradient(each) for each in tf.nest.flatten(result)]
        state.notes_on(graph).calls.append(call)
        around = self._traces_around(graph)
        if not (any(each.is_second for each in around) or graphs.is_saving()):
            self._traced_lines.add(call.line)
            for outermost in around[-1:]:
                outermost.calls.append((graph, call))

    def _traces_around(self, graph: Graph) -> list[_OpenTrace]:
        """Innermost first. The graphs tell, since a strategy traces each replica on a thread of its own."""
        found = []
        while graph.building_function:
            found.append(self._open.get(graph))
            graph = graph.outer_graph
        return list(filter(None, found))

    def _reference(self, tensor: Tensor) -> Value | Symbol:
        if type(tensor) is EagerTensor:
            return self._state.provenance.of(tensor)
        return Symbol(id(tensor.graph), tensor.name)

    def _on_graph_op(self, *_: object, **__: object) -> Hook:
        if self._state.thread.mode != "muted" and (op := (yield None).result) is not None:
            self._state.note_op(op)

    def on_trace(self, _: object, __: object, graph: Graph, options: Any) -> Hook:
        state = self._state
        if (
            state.thread.mode == "muted" or notes_of(graph).origin
        ):  # the standby's hook and this one may both run
            return
        notes = state.notes_on(graph)
        notes.origin = state.sites.here()
        try:
            opened = self._open[graph] = _OpenTrace(is_second=state.thread.mode == "retracing")
            with graphs.hide_frames(_OWN_FILES):
                error = (yield None).error
        finally:
            self._open.pop(graph, None)
            if not self._open:
                self._backward.graph_ops.clear()
        if isinstance(error, Exception) and opened.calls:
            self._failed[state.thread] = opened
        if not state.patches.active:  # the notes have gaps
            drop_notes(graph)
        elif error is None:
            notes.texts = {name: files.text_of(name) for name in list(state.sites.filenames)}
            for part in self._parts:
                part.on_traced(graph, options, *graphs.arguments_being_traced())

    def _on_look_up(
        self, concrete: Any, error: BaseException | None, args: Any, kwargs: Any, options: Any
    ) -> None:
        if self._state.threads.own.mode == "muted":
            return
        parts = self._parts.for_look_ups if error is None else ()
        broken = None if error else graphs.options_of_broken_function(options)
        if broken and self._state.listeners and broken.python_function not in self._broken:
            self._broken.add(broken.python_function)
            traced = set(self._traced_lines)
            error = retrace.repeat_failure(self._state, args, kwargs, broken)
            self._traced_lines = traced
        if error is None and self._is_unseen(concrete.graph):
            self._trace_again(concrete, args, kwargs, options)
        if self._failed and (failed := self._failed.pop(self._state.thread, None)):
            for graph, call in failed.calls if isinstance(error, Exception) else ():
                trace = trace_unfinished(self._state, graph, call, (args, kwargs))
                self.run_lines.add(call.line)
                self._state.step(trace, Readings((None,) * len(call.sources), gap=Gap("trace-raised")))
        for part in parts:
            part.on_look_up(concrete, args, kwargs, options)

    def _is_unseen(self, graph: Graph) -> bool:
        notes = notes_of(graph)
        return not (notes.origin or notes.second or graph in self._traced_earlier or graphs.is_saving())

    def _trace_again(self, concrete: Any, args: Any, kwargs: Any, options: Any) -> None:
        self._traced_earlier.add(concrete.graph)
        self._state.notes_on(concrete.graph)
        with self._state.thread.in_mode("retracing"):
            retrace.find_calls(self._state, concrete, args, kwargs, options)


def _gradient(tensor: Any) -> Gradient | None:
    if isinstance(tensor, tf.IndexedSlices):
        return Gradient(tensor.values.name, tensor.indices.name)
    if tensor is None:
        return None
    values = getattr(tensor, "flat_values", getattr(tensor, "values", tensor))
    return Gradient(values.name if tf.is_symbolic_tensor(values) else "")
