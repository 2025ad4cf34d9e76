"""Keeps what a run of a compiled function starts from, and measures that run afterwards."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tapemagic.record.compiled.runs import RunningCall
from tapemagic.record.compiled.side_copy import unpacking
from tapemagic.record.compiled.side_copy.arguments import role_of
from tapemagic.record.compiled.side_copy.copies import Copy, copies_of
from tapemagic.record.compiled.side_copy.feeds import Feed, Taken
from tapemagic.record.compiled.side_copy.plans import Detail, plan_for
from tapemagic.record.compiled.side_copy.python_results import Results
from tapemagic.tf import internals
from tapemagic.tf.internals import CompiledFunction, Tensor, graphs
from tapemagic.tf.measure.on_host import Array
from tapemagic.trace import Readings


@dataclass(slots=True)
class Start:
    """All that a copy needs to repeat one run."""

    plain: Sequence[Tensor]  # the arguments that the copy takes as they are
    values: Sequence[Tensor]  # of the variables; arrays, where they are few and on the host
    non_finite_count: int  # how many of the variables held a NaN or Inf
    python: Results
    fed: dict[int, Sequence[Tensor]]  # by the argument's position, once the run has ended


class Measurement(NamedTuple):
    steps: list[list[Readings]]  # for each gradient call
    error: tf.errors.OpError | None  # the copy's own; the steps before it still count


class Meter:
    """It runs only functions of its own, in a way that no tape and no op callback sees."""

    def __init__(
        self, function: CompiledFunction, args: Sequence[Tensor], calls: Sequence[RunningCall]
    ) -> None:
        self._calls = calls
        self.plans = [plan_for(each, function.graph) for each in calls]
        self.is_scaled = any(each.call.loss_scaled for each in calls)
        roles = self.roles = [role_of(*each) for each in zip(function.graph.inputs, args, strict=True)]
        self._copies = copies_of(function, self.plans, roles)
        self.variables = self._copies.variables  # the positions of those that a start holds
        self._empty_tables: dict[str, Sequence[Tensor]] = {}  # by the copy's name
        self._plain = [each for each in self._copies.used if roles[each].kind == "itself"]
        self._feeds = {
            each: Feed(roles[each].dtypes, roles[each].kind == "iterator", roles[each].device)
            for each in self._copies.used
            if roles[each].kind in ("iterator", "dataset")
        }
        self.has_feeds = bool(self._feeds)

    @property
    def draws(self) -> bool:
        """Whether the copy takes random numbers that the real run did not."""
        return self._copies.stripper.draws

    @property
    def replaces_xla(self) -> bool:
        return self._copies.stripper.replaces_xla

    def elements(self, position: int) -> list[list[Tensor]] | None:
        return self._feeds[position].first_elements() if position in self._feeds else None

    def start(self, args: Sequence[Tensor]) -> Start:
        copies, argument = self._copies, args.__getitem__
        values, non_finite_count = copies.snapshots.take(list(map(argument, copies.variables)))
        playbacks = copies.stripper.playbacks
        python: Results = {token: [] for token in playbacks} if playbacks else {}
        return Start(list(map(argument, self._plain)), values, non_finite_count, python, {})

    def bytes_in(self, start: Start) -> int:
        return sum(math.prod(each.shape) * tf.as_dtype(each.dtype).size for each in start.values)

    def relayed(self, args: Sequence[Tensor]) -> Sequence[Tensor]:
        """The arguments for the real function."""
        return [self._feeds[at].relay(each) if at in self._feeds else each for at, each in enumerate(args)]

    def end(self, start: Start | None) -> list[Taken]:
        """Call it after each real run."""
        taken = []
        for position, feed in self._feeds.items():
            counts, tensor = feed.taken()
            taken.append(counts)
            if start:
                start.fed[position] = (feed.log, tensor)
        return taken

    def measure(self, start: Start, detail: Detail, optimised: bool) -> Measurement:
        copy, error = self._copies.at(detail), None
        tables = self._empty_tables.pop(copy.name, None) or graphs.run(copy.new_tables, [], copy.tables)
        playbacks, read = self._copies.stripper.playbacks, 2 * copy.tables
        try:
            for token, playback in playbacks.items():
                playback.waiting = deque(start.python[token])
            given = self._arguments(start, copy)
            results = graphs.run(copy.name, [*given, *tables], read + copy.tables, optimised)
            self._empty_tables[copy.name] = results[read:]
        except tf.errors.OpError as failure:
            error, results = failure.with_traceback(None), graphs.run(copy.read_tables, tables, read)
        finally:
            for playback in playbacks.values():
                playback.waiting.clear()
        return Measurement(self._steps(copy, results[:read]), error)

    def _arguments(self, start: Start, copy: Copy) -> list[Tensor]:
        single = zip((*self._plain, *self._copies.variables), (*start.plain, *start.values), strict=True)
        given = {at: (each,) for at, each in single} | start.fed
        return [self._tensor(each, at) for at in copy.used for each in given.get(at, ())]

    def _tensor(self, value: Tensor | Array, position: int) -> Tensor:
        device = self.roles[position].device
        return internals.tensor_on(value, device) if isinstance(value, np.ndarray) else value

    def _steps(self, copy: Copy, keys_and_rows: Sequence[Tensor]) -> list[list[Readings]]:
        parts = [internals.array_view(each).tolist() for each in keys_and_rows]
        stored = (
            dict(zip(keys, rows, strict=True)) for keys, rows in zip(parts[::2], parts[1::2], strict=True)
        )
        return [
            unpacking.steps_of(call, plan, [next(stored) for _ in range(2 + len(plan.loops))])
            for call, plan in zip(self._calls, copy.plans, strict=True)
        ]
