"""Repeats one run with its copy, as often as it takes to have numbers that can be trusted."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import tensorflow as tf

from tapemagic.record.compiled.side_copy.meter import Measurement, Meter, Start
from tapemagic.record.compiled.side_copy.plans import Detail

_REDRAWS = 8
_DETAILS: tuple[Detail, ...] = ("close", "light", "bare")


@dataclass(slots=True)
class Ended:
    """A run that can still be repeated."""

    start: Start
    steps: int  # as far as they can be counted without the copy
    unkept: int  # elements that the run took, and that its copy will not get
    raised: bool


class _Fault(NamedTuple):
    call: int
    source: int | None  # None for the target
    kind: Literal["non-finite", "zero", "zero, as the target is"]


class Repeater:
    def __init__(self, meter: Meter) -> None:
        self.unplaced = False  # whether a zero or a NaN was seen that no close look took in
        self._meter = meter
        self._details = _DETAILS
        self._explained: set[_Fault] = set()  # by the latest close look
        self._has_silent_units = False
        self._optimised = False

    def measure(self, run: Ended, close: bool, went_bad: Callable[[], bool]) -> Measurement:
        """`went_bad` tells whether the real run left a new NaN or Inf in a result or a variable."""
        close |= self._has_silent_units
        found = self._repeat(run, close)
        if not close and _faults(found) - self._explained:
            found, close = self._repeat(run, True), True
        if self._meter.draws or run.unkept or (close and self._meter.replaces_xla):
            is_bad = went_bad()
            found = self._redraw(run, found, is_bad) if self._meter.draws else found
            self.unplaced |= is_bad and not _has_nan(_faults(found))
        if _has_nan(_faults(found) - self._explained) and not (self._meter.is_scaled or went_bad()):
            found = self._as_optimised(run, found)
        faults = _faults(found)
        self._explained = faults if close else self._explained & faults
        self.unplaced |= bool(faults) and "close" not in self._details
        if close:
            units = (each for steps in found.steps for step in steps for each in step.units.values())
            self._has_silent_units = any(2 * each.silent.bit_count() > each.total for each in units)
        return found

    def _repeat(self, run: Ended, close: bool) -> Measurement:
        """Where the copy fails, it may have read what the real function pruned, so it is asked for less."""
        while True:
            detail = "light" if self._details[0] == "close" and not close else self._details[0]
            found = self._meter.measure(run.start, detail, self._optimised)
            ran_dry = run.unkept and isinstance(found.error, tf.errors.OutOfRangeError)
            if found.error is None or run.raised or ran_dry:
                return found
            self._details = _DETAILS[_DETAILS.index(detail) + 1 :]
            if not self._details:
                raise found.error

    def _redraw(self, run: Ended, found: Measurement, went_bad: bool) -> Measurement:
        """A fault on the copy's own draws counts if the real run went bad too, or if every draw has it."""
        for _ in range(_REDRAWS):
            faults = _faults(found)
            if _has_nan(faults) if went_bad else faults <= self._explained:
                break
            again = self._repeat(run, True)
            if _has_nan(_faults(again)) if went_bad else not _faults(again) >= faults:
                found = again
        return found

    def _as_optimised(self, run: Ended, found: Measurement) -> Measurement:
        """Grappler makes `log(softmax(x))` safe, for one, so the real step may never compute this NaN."""
        if self._optimised:
            return found
        again = self._meter.measure(run.start, self._details[0], optimised=True)
        self._optimised = again.error is None and not _has_nan(_faults(again))
        return again if self._optimised else found


def _faults(found: Measurement) -> set[_Fault]:
    faults = set()
    for call, steps in enumerate(found.steps):
        for step in steps:
            if not math.isfinite(step.loss or 0):
                faults.add(_Fault(call, None, "non-finite"))
            for source, norm in enumerate(step.norms):
                if norm == 0:
                    faults.add(_Fault(call, source, "zero, as the target is" if step.loss == 0 else "zero"))
                elif not math.isfinite(norm or 0):
                    faults.add(_Fault(call, source, "non-finite"))
    return faults


def _has_nan(faults: set[_Fault]) -> bool:
    return any(each.kind == "non-finite" for each in faults)
