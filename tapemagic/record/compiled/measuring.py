"""Decides which runs of a compiled function its copy repeats, and watches the runs in between."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

from tapemagic.record import schedule
from tapemagic.record.compiled import outline
from tapemagic.record.compiled.repeating import Ended, Repeater
from tapemagic.record.compiled.runs import Run, RunningCall
from tapemagic.record.compiled.side_copy.meter import Meter, Start
from tapemagic.tf import measure
from tapemagic.tf.internals import CompiledFunction, Tensor
from tapemagic.trace import Readings

_FIRST_STEPS = 64  # are all measured
# To repeat a run, its variables must be copied first. Past this, only measured runs are worth that.
_HELD_BYTES, _HELD_BYTES_IF_SPARSE = 2**27, 2**22


class Measuring:
    """Its methods raise an OpError where not even the gradients can be computed a second time."""

    def __init__(
        self,
        function: CompiledFunction,
        args: Sequence[Tensor],
        calls: Sequence[RunningCall],
        hand_on: Callable[[RunningCall, Readings], None],
    ) -> None:
        self.meter = Meter(function, args, calls)
        self.unreported_steps = 0  # steps that ran since the last measured one
        self.start: Start | None = None  # of the run that is under way
        self._repeater = Repeater(self.meter)
        self._calls = calls
        self._hand_on = hand_on
        self._watched = outline.watched_results(function, calls)
        self._repeats = any(plan.repeats for plan in self.meter.plans)
        # Nothing outside would show a NaN in a gradient that is not used, or how often a loop went round.
        self._every_run = not all(outline.uses_gradients(function.graph, each) for each in calls)
        self._every_run |= self._repeats and not self.meter.has_feeds
        self._room = _HELD_BYTES_IF_SPARSE if outline.has_sparse_access(function.graph) else _HELD_BYTES
        self._holds_values = True
        self._steps = self._non_finite_count = self._bad_results = 0
        self._is_urgent = False
        self._latest: dict[RunningCall, Readings] = {}
        self._unmeasured: Ended | None = None

    def begin(self, number: int, args: Sequence[Tensor], settle_all: Callable[[], None]) -> bool:
        """Whether this run is to be measured."""
        if self.start:  # an interrupt fell on the last run
            self.meter.end(None)
        is_early = self._steps < _FIRST_STEPS  # one run may make many steps
        due = is_early or number in schedule.COPY_RUNS or self._every_run or self._is_urgent
        start = self.meter.start(args) if due or self._holds_values else None
        self.start = start
        if start and number == 1:
            self._holds_values = self.meter.bytes_in(start) <= self._room
        elif (
            start and start.non_finite_count > self._non_finite_count
        ):  # by the latest run of this function, or of another
            self.settle(went_bad=True)
            settle_all()
            due = True
        self._non_finite_count = start.non_finite_count if start else self._non_finite_count
        self._unmeasured, self._is_urgent = None, False
        return due

    def end(self, run: Run, results: Sequence[Tensor] | None, raised: bool) -> None:
        start, self.start = self.start, None
        elements = unkept = bad = 0
        for each in self.meter.end(start) if self.meter.has_feeds else ():
            elements, unkept = max(elements, each.elements), max(unkept, each.elements - each.kept)
        steps = elements if self._repeats else int(not raised)
        if results and self._watched:
            bad = measure.count_non_finite([results[each] for each in self._watched])
        went_bad, self._bad_results = bad > self._bad_results, bad
        self._steps += steps
        if start is None:
            self.unreported_steps += steps
            self._is_urgent = went_bad
            return
        ended = Ended(start, steps, unkept, raised)
        if run.measured or went_bad or raised:
            self._measure_now(run, ended, went_bad)
        else:
            self.unreported_steps += steps
            self._unmeasured = ended

    def settle(self, went_bad: bool = False) -> None:
        """Measures the latest run after all."""
        run, self._unmeasured = self._unmeasured, None
        if run and run.steps:
            self.unreported_steps -= run.steps
            self._measure(run, True, lambda: went_bad)

    def finish(self) -> bool:
        """Counts the last steps, and tells whether each zero and NaN that was seen had a close look."""
        self.settle()
        for call, readings in self._latest.items() if self.unreported_steps else ():
            self._hand_on(
                call,
                Readings(readings.norms, readings.loss, steps=self.unreported_steps, is_carried_over=True),
            )
        self.unreported_steps = 0
        return not (self._repeater.unplaced or self._is_urgent)

    def _measure_now(self, run: Run, ended: Ended, bad_result: bool) -> None:
        def went_bad() -> bool:
            return bad_result or self.meter.start(run.args).non_finite_count > ended.start.non_finite_count

        self._measure(ended, bad_result or run.number in schedule.CLOSE_LOOKS, went_bad)

    def _measure(self, run: Ended, close: bool, went_bad: Callable[[], bool]) -> None:
        found = self._repeater.measure(run, close, went_bad)
        counts = {len(each) for each in found.steps}
        if self._repeats and not run.raised and counts != {run.steps - run.unkept}:
            self._every_run = True
            self._repeater.unplaced |= bool(run.unkept)
        for call, steps in zip(self._calls, found.steps, strict=True):
            for position, readings in enumerate(steps):
                unreported_steps = 0 if position else self.unreported_steps
                self._hand_on(
                    call,
                    dataclasses.replace(readings, steps=1 + unreported_steps)
                    if unreported_steps
                    else readings,
                )
                self._latest[call] = readings
        self.unreported_steps = run.unkept + (0 if any(counts) else self.unreported_steps)
