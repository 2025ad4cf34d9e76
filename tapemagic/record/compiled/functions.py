"""One compiled function that eager code calls: its gradient calls, and how their numbers are had."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from tapemagic.record import schedule
from tapemagic.record.compiled import outline
from tapemagic.record.compiled.measuring import Measuring
from tapemagic.record.compiled.runs import Run, RunningCall
from tapemagic.record.compiled.side_copy.python_results import Results
from tapemagic.record.compiled.side_copy.stripping import UnrepeatableError
from tapemagic.record.compiled.traces import trace_of_run
from tapemagic.record.graphs.calls import calls_under
from tapemagic.record.graphs.functions import CALLS, graphs_of
from tapemagic.record.graphs.notes import Symbol, has_notes, notes_of
from tapemagic.record.state import State
from tapemagic.tf import measure
from tapemagic.tf.internals import CompiledFunction, Graph, Tensor
from tapemagic.trace import Gap, Readings

_COPY_FAILURES = (UnrepeatableError, tf.errors.OpError)


class CheckedFunction:
    """It does not keep its function alive."""

    def __init__(self, state: State, function: CompiledFunction, args: Sequence[Tensor]) -> None:
        graph = function.graph
        self.calls = [RunningCall(graph, *each) for each in calls_under(graph)]
        self.written = outline.written_inputs(graph)
        self.actions = outline.actions_of(graph, trains=bool(self.calls))
        self.has_feeds = False  # whether its iterators and datasets must be relayed
        self.python_results: Results = {}  # where to keep what its `py_function`s return in this run
        self._state = state
        self._runs = 0
        self._measuring: Measuring | None = None
        self._gap = Gap("stale-graph")  # why it is not measured, where it is not
        if not self.calls and _hides_a_tape(graph):
            state.missed("concrete-function", state.sites.here().line)
        elif self.calls and not any(each.call.stale for each in self.calls):
            try:
                self._measuring = Measuring(function, args, self.calls, self._hand_on)
                self.has_feeds = self._measuring.meter.has_feeds
            except _COPY_FAILURES as failure:
                self._give_up(failure)

    def before_run(
        self, function: CompiledFunction, args: Sequence[Tensor], settle_all: Callable[[], None]
    ) -> Run:
        for each in self.calls:
            self._state.run(each.key, None)
        self._runs += 1
        if measuring := self._measuring:
            try:
                measured = measuring.begin(self._runs, args, settle_all)
            except _COPY_FAILURES as failure:
                self._give_up(failure)
                measured = self._runs in schedule.CLOSE_LOOKS
            self.python_results = measuring.start.python if measuring.start else {}
        else:
            measured, self.python_results = bool(self.calls) and self._runs in schedule.CLOSE_LOOKS, {}
        for each in self.calls:
            each.readings = []
        return Run(function, args, self.calls, self._runs, measured, self._elements)

    def relayed(self, args: Sequence[Tensor]) -> Sequence[Tensor]:
        """The arguments for the real function."""
        if self._measuring:
            try:
                return self._measuring.meter.relayed(args)
            except _COPY_FAILURES as failure:
                self._give_up(failure)
        return args

    def after_run(self, run: Run, results: Sequence[Tensor] | None, raised: bool) -> None:
        for each in self.calls:
            if each.found is None:  # only now, because a py_function shows its body when it runs
                each.set_trace(trace_of_run(self._state, run.function.graph, run.args, *each.as_traced))
        if self._measuring:
            try:
                self._measuring.end(run, results, raised)
            except _COPY_FAILURES as failure:
                self._give_up(failure)
        for each in self.calls:
            if not self._measuring:
                self._read_results(each, run.function, results)
            elif raised and not each.handed_on:
                self._hand_on(each, _blank(each, Gap("function-raised")))
            made = each.handed_on + (self._measuring.unreported_steps if self._measuring else 0)
            self._state.run(each.key, made - each.made)
            each.made = made

    def settle(self) -> None:
        if self._measuring:
            try:
                self._measuring.settle()
            except _COPY_FAILURES as failure:
                self._give_up(failure)

    def flush(self) -> None:
        try:
            if self._measuring and not self._measuring.finish():
                for each in self.calls:
                    self._state.missed("unplaced", each.call.line)
        except _COPY_FAILURES as failure:
            self._give_up(failure)

    def _give_up(self, error: Exception) -> None:
        """A copy that cannot be made, or fails, costs the numbers and nothing else."""
        if isinstance(error, UnrepeatableError):
            self._gap = Gap("unrepeatable-op", detail=str(error))
        else:
            self._gap = Gap("copy-failed", detail=type(error).__name__)
            unreported_steps, self._measuring = self._measuring and self._measuring.unreported_steps, None
            for each in self.calls if unreported_steps else ():
                self._hand_on(each, _blank(each, self._gap, unreported_steps or 0))
                self._tell_gap(each)

    def _elements(self, position: int) -> list[list[Tensor]] | None:
        return self._measuring.meter.elements(position) if self._measuring else None

    def _tell_gap(self, running: RunningCall) -> None:
        self._state.missed(self._gap.kind, running.call.line, detail=self._gap.detail)

    def _hand_on(self, running: RunningCall, readings: Readings) -> None:
        assert running.found
        running.readings.append(readings)
        running.handed_on += readings.steps
        self._state.step(running.found.trace, readings)

    def _read_results(
        self, running: RunningCall, function: CompiledFunction, results: Sequence[Tensor] | None
    ) -> None:
        """Without a copy, only the gradients that the function returns can be measured."""
        call, norms = running.call, []
        given = (
            {}
            if running.path or not results
            else {name: results[at] for name, at in outline.returned(function).items()}
        )
        for gradient in call.gradients or [None] * len(call.sources):
            values = gradient and given.get(gradient.values)
            if gradient and values is not None and gradient.indices in given:
                values = tf.IndexedSlices(values, given[gradient.indices])
            norms.append(measure.norm(values))
        losses = [measure.total(given.get(each.name)) for each in call.targets if isinstance(each, Symbol)]
        loss = losses[0] if len(losses) == 1 else None
        self._hand_on(running, Readings(tuple(norms), loss, gap=self._gap))
        # A zero or a NaN is seen here, but not where it was born.
        if call.gradients is None or any(
            each and not 0 < (size or 0) < math.inf for each, size in zip(call.gradients, norms, strict=True)
        ):
            self._tell_gap(running)


def _blank(running: RunningCall, gap: Gap, steps: int = 1) -> Readings:
    return Readings((None,) * len(running.call.sources), steps=steps, gap=gap)


def _hides_a_tape(graph: Graph) -> bool:
    """Whether it runs the backward pass of a graph that was neither seen being traced nor looked up."""
    if not has_notes(graph):
        return outline.has_backward_ops(graph)
    calls = [op for op in graph.get_operations() if op.type in CALLS] if notes_of(graph).ops else []
    return any(_hides_a_tape(inner) for op in calls for inner in graphs_of(op))
