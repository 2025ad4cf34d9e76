"""Samples the updates of compiled code, from before a run of the function to after it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from tapemagic.record import schedule
from tapemagic.record.compiled.outline import has_backward_ops
from tapemagic.record.compiled.runs import Run
from tapemagic.record.history.provenance import RESOURCE
from tapemagic.record.lines.sites import callers
from tapemagic.record.state import State
from tapemagic.record.updates import holders, scopes, stale
from tapemagic.record.updates.changes import Followed, Sampler, Variables
from tapemagic.record.updates.eager import IDLE_STEP
from tapemagic.record.updates.optimizers import UNSEEN, KnownOptimizer, Optimizers
from tapemagic.record.updates.origins import GradientOrigins
from tapemagic.record.updates.plans import Flow, Plan, PlannedWrite
from tapemagic.tf import internals
from tapemagic.tf.internals import Graph, optimizers
from tapemagic.tf.patches import Hook
from tapemagic.trace import Line
from tapemagic.trace.updates import Applied, Change, Gradient, IdleFit, Optimizer, Untracked, Write


@dataclass(eq=False)
class _Function:
    plan: Plan
    optimizers: list[KnownOptimizer]
    traced: stale.Traced
    stock_line: Line | None  # of the `fit` that made its gradient call
    tape: Line | None  # that was opened while it was traced, where it has no gradient call
    passed: list[int]  # the positions of written variables that are no captures, and so differ between runs
    sampler: Sampler = field(default_factory=Sampler)  # where none are passed
    samplers: dict[tuple[int, ...], Sampler] = field(default_factory=dict)  # by the passed variables
    runs: int = 0
    is_urgent: bool = True


class CompiledUpdates:
    def __init__(
        self, state: State, variables: Variables, origins: GradientOrigins, known: Optimizers
    ) -> None:
        self._state = state
        self._variables = variables
        self._origins = origins
        self._optimizers = known
        self._functions: WeakKeyDictionary[Graph, _Function] = WeakKeyDictionary()
        self.watches = stale.Watches(state)
        self.traced_tape: Line | None = None

    def restart(self) -> None:
        self._functions.clear()
        self.watches.clear()

    def run(self, run: Run) -> Hook | None:
        graph = run.function.graph
        function = self._functions.get(graph) or self._meet(run)
        function.runs += 1
        if self.watches.call:
            self.watches.run(graph, None if function.passed else function.traced)
        if function.runs in schedule.UPDATES:
            self._tell_if_idle(function, run)
        sampler = self._sampler(function, run) if function.passed else function.sampler
        written = self._written(function, run) if sampler.is_due() or function.is_urgent else {}
        if written or (run.calls and not function.traced.trained):
            return self._around(function, run, sampler, written)
        return None

    def _around(self, function: _Function, run: Run, sampler: Sampler, written: dict[int, Followed]) -> Hook:
        with self._state.muted():
            before = {place: each.copy() for place, each in written.items() if each.matters}
        results, error = yield None
        if error is not None:
            return
        if not function.traced.trained:  # the gradients may be applied outside
            self._origins.add(
                function, zip(results or (), map(_gradients, function.plan.results), strict=False)
            )
        if written:
            self._report(function, run, sampler, written, before)

    def _meet(self, run: Run) -> _Function:
        graph = run.function.graph
        keys = [
            internals.tensor_id(each) if internals.dtype_code(each) == RESOURCE else None for each in run.args
        ]
        handles = [place for place, key in enumerate(keys) if key is not None]
        plan = Plan(graph, keys, run.calls, self._state.sites)
        followed = {place: each for place in handles if (each := self._variables.of(run.args[place]))}
        asked = frozenset(key for each in run.calls for key in each.call.identities)
        for each in followed.values():
            if each.variable.identity in asked:
                each.become_source()
        weights = {place: each.variable for place, each in followed.items() if each.matters}
        known = self._optimizers.counting_in({keys[each.position] or 0 for each in plan.writes})
        # Where its gradient calls could not be found, every weight that it writes to is taken to train.
        is_blind = not run.calls and bool(plan.writes) and has_backward_ops(graph)
        traced = stale.Traced(
            trained=frozenset(
                weights[each.position].identity
                for each in plan.writes
                if each.position in weights and (is_blind or _trains(each, weights[each.position].identity))
            ),
            written=frozenset(keys[each.position] or 0 for each in plan.writes),
            captured=frozenset(filter(None, keys)),
            asked=asked if run.calls and not any(each.call.stale for each in run.calls) else None,
            moment=optimizers.moment_of(run.function),
            has_optimizer=any(each.by_optimizer for each in plan.writes),
        )
        stock = next((each.call.line for each in run.calls if each.call.stock_call), None)
        passed = sorted(
            {each.position for each in plan.writes if each.position < len(keys) - len(graph.captures)}
        )
        function = _Function(plan, known, traced, stock, None if run.calls else self.traced_tape, passed)
        self._functions[graph], self.traced_tape = function, None
        for event in (*plan.discarded, *self._untracked(run, asked)):
            self._state.event(event)
        return function

    def _untracked(self, run: Run, asked: frozenset[int]) -> Iterator[Untracked]:
        watched = (value.tensor() for each in run.calls for value in each.call.watched)
        others = {internals.tensor_id(each) for each in watched if each is not None} - asked
        return scopes.untracked(self._state.sites, others) if others else iter(())

    def _sampler(self, function: _Function, run: Run) -> Sampler:
        key = tuple(internals.tensor_id(run.args[each]) for each in function.passed)
        if key not in function.samplers and len(function.samplers) > 256:
            function.samplers.clear()
        return function.samplers.get(key) or function.samplers.setdefault(key, Sampler())

    def _written(self, function: _Function, run: Run) -> dict[int, Followed]:
        found = (
            (each.position, self._variables.of(run.args[each.position])) for each in function.plan.writes
        )
        function.is_urgent = False
        return {place: each for place, each in found if each}

    def _report(
        self,
        function: _Function,
        run: Run,
        sampler: Sampler,
        written: dict[int, Followed],
        before: dict[int, Any],
    ) -> None:
        state = self._state
        with state.muted():
            changes = {place: written[place].compare(before.pop(place))[0] for place in list(before)}
            is_stuck = not all(written[place].has_changed for place in changes)
            described = {each: each.describe(is_stuck) for each in function.optimizers}
        here = state.sites.here().line
        writes: dict[object, Write] = {}
        for each in function.plan.writes:
            followed = written.get(each.position)
            if followed and (followed.matters or not each.by_optimizer):
                followed.is_written = True
                line = function.stock_line if each.by_optimizer and function.stock_line else each.line or here
                write = self._write(each, run, followed, line, described, changes.get(each.position))
                writes[each.position, line] = _joined(writes.get((each.position, line)), write)
        function.is_urgent = any(each.is_frozen and not each.has_changed for each in written.values())
        waiting = [each.change for each in writes.values() if each.conditional and each.change]
        if waiting and not any(each.difference for each in waiting):
            sampler.retry()
        for known, optimizer in described.items():
            known.uses += 1
            if known.uses <= 2:
                own = [each for each in writes.values() if each.optimizer is optimizer]
                variables = frozenset(each.variable.identity for each in own)
                state.event(Applied(optimizer, variables, own[0].line if own else here))
        state.event(scopes.updated(state.sites, list(writes.values())))

    def _write(
        self,
        planned: PlannedWrite,
        run: Run,
        followed: Followed,
        line: Line | None,
        described: dict[KnownOptimizer, Optimizer],
        change: Change | None,
    ) -> Write:
        key, optimizer, bounded = followed.variable.identity, None, planned.bounded
        if planned.by_optimizer or "Apply" in planned.op:
            known = next((each for each in described if key in each.traced), None)
            optimizer, bounded = (described[known], key in known.bounded) if known else (UNSEEN, bounded)
        given = [self._origins.value_of(run.args[each]) for each in planned.flow if isinstance(each, int)]
        sign = sum(
            sign for each, sign in planned.flow.items() if isinstance(each, Gradient) and each.source == key
        )
        return Write(
            followed.variable,
            line,
            "" if optimizer else planned.op,
            optimizer,
            _gradients(planned.flow) | self._origins.behind(given),
            "descent" if sign < 0 else "ascent" if sign > 0 else None,
            change,
            followed.has_changed,
            bounded=bounded,
            conditional=planned.conditional,
        )

    def _tell_if_idle(self, function: _Function, run: Run) -> None:
        state = self._state
        if function.traced.trained or function.runs < IDLE_STEP:
            return
        if function.runs == IDLE_STEP and run.calls:
            with state.muted():
                idle = [scopes.meant_to_train(state.sites, each.call.line) for each in run.calls]
            for event in filter(None, idle):
                state.event(event)
        model = function.tape and optimizers.fitted_model(callers())
        line = state.sites.here().line
        if model is not None and function.tape and line:
            weights = tuple(map(holders.describe, holders.trainable_weights(model)))
            state.event(IdleFit(line, function.tape, function.runs, weights))


def _gradients(flow: Flow) -> frozenset[Gradient]:
    return frozenset(each for each in flow if isinstance(each, Gradient))


def _trains(write: PlannedWrite, variable: int) -> bool:
    return write.by_optimizer or any(each.source == variable for each in _gradients(write.flow))


def _joined(earlier: Write | None, later: Write) -> Write:
    """Weight decay, the step and a constraint are writes of one line."""
    if earlier is None:
        return later
    return later._replace(
        gradients=earlier.gradients | later.gradients,
        direction=earlier.direction or later.direction,
        bounded=earlier.bounded or later.bounded,
        conditional=earlier.conditional or later.conditional,
    )
