"""Keeps a stretch of runs as one copy of the variables and each run's arguments, to go through it again.

A small step feels a copy before each run. A stretch needs a function that touches nothing but its variables,
and writes that leave a NaN in place, so that a look at its end misses none.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tapemagic.record import internals, measure
from tapemagic.record.compiled import outline
from tapemagic.record.compiled.side_copy.definitions import is_inexact
from tapemagic.record.compiled.side_copy.meter import Meter, Start
from tapemagic.record.internals import CompiledFunction, Tensor, graphs
from tapemagic.record.measure import on_host
from tapemagic.record.measure.on_host import Array
from tapemagic.record.state import State

_SHORTEST, _LONGEST = 8, 32
_RUNS_PER_KEPT_RUN = 32  # the last stretch is gone through, which must cost little beside all the runs
FIRST_RUN = _SHORTEST * _RUNS_PER_KEPT_RUN
_TOO_SHORT, _PAUSE = 4, 128  # where other code writes so often, stretches only cost; so many runs do without
_VARIABLE_BYTES, _ARGUMENT_BYTES = 2**24, 2**25
_DRIFT = 1e-3  # of the weights' norm, between two passes on a device


class Replayed(NamedTuple):
    start: Start
    later: int  # how many runs of the stretch came after it
    spoils: bool  # whether it left a new NaN or Inf in a variable
    follows_spoiling: bool


class Stretch:
    """It is closed before anything else changes a variable."""

    def __init__(
        self, state: State, meter: Meter, function: CompiledFunction, args: Sequence[Tensor], room: int
    ) -> None:
        self.room = room  # for so many more runs
        self.runs: list[Sequence[Tensor]] = []  # the arguments of each
        self.is_open = True
        self._state = state
        self._meter = meter
        self._function = function
        self._args = args
        self._first = {
            at: graphs.deep_copy(each) if is_inexact(each.dtype) else each
            for at, each in _values(meter, args).items()
        }
        self._end: Start | None = None
        state.before_next_write.add(self.close)

    @property
    def spoiled(self) -> int:
        """How many of the real variables held a NaN or an Inf when it was closed."""
        return self._end.spoiled if self._end else 0

    def add(self, args: Sequence[Tensor]) -> None:
        self.runs.append(args)
        self.room = max(0, self.room - 1)

    def close(self) -> None:
        if self.is_open:
            self.is_open, self.room = False, 0
            self._state.before_next_write.discard(self.close)
            with contextlib.suppress(tf.errors.OpError):
                self._end = self._meter.start(self._args)

    def replay(self) -> list[Replayed] | None:
        """The last run, and those around a new NaN. None unless it ends as the real runs did."""
        self.close()
        found, follows_spoiling, is_true = [], False, not self.runs
        with contextlib.suppress(tf.errors.OpError):
            for count, (start, after) in enumerate(itertools.pairwise(self._starts()), 1):
                later, spoils = len(self.runs) - count, after.spoiled > start.spoiled
                if spoils or follows_spoiling or not later:
                    found.append(Replayed(start, later, spoils, follows_spoiling))
                follows_spoiling = spoils
                if self._end and not later:
                    is_true = _agree(after, self._end)
        return found if is_true else None

    def _starts(self) -> Iterator[Start]:
        """Of each run, and of one more. The user's own function runs, on stand-ins for its variables."""
        roles = self._meter.roles
        stand_ins = {at: graphs.new_variable(each, roles[at].device) for at, each in self._first.items()}
        runs = [[stand_ins.get(at, each) for at, each in enumerate(args)] for args in self.runs]
        for args in runs:
            yield self._meter.start(args)
            graphs.run_again(self._function, args)
        yield from map(self._meter.start, runs[-1:])


class Stretches:
    """Decides when the runs of one function go into a stretch."""

    def __init__(self, state: State, meter: Meter) -> None:
        self.latest: Stretch | None = None
        self._state = state
        self._meter = meter
        self._longest = 0
        self._next: float = FIRST_RUN

    def begin(self, number: int, function: CompiledFunction, args: Sequence[Tensor]) -> bool:
        """Whether one begins with this run."""
        if number < self._next:
            return False
        self._longest = self._longest or _longest(self._meter, function, args)
        room = min(self._longest, number // _RUNS_PER_KEPT_RUN)
        if room < _SHORTEST:
            self.stop()
            return False
        self.latest = Stretch(self._state, self._meter, function, args, room)
        return True

    def end(self, number: int) -> None:
        assert self.latest
        if not self.latest.is_open and len(self.latest.runs) < _TOO_SHORT:
            self._next = number + _PAUSE
        self.latest.close()

    def stop(self) -> None:
        self._next = math.inf


def _longest(meter: Meter, function: CompiledFunction, args: Sequence[Tensor]) -> int:
    """The most runs that a stretch of this function may hold."""
    graph = function.graph
    captured = {each.name for each in graph.internal_captures}
    for role, placeholder in zip(meter.roles, graph.inputs, strict=True):
        is_own_variable = role.kind == "variable" and placeholder.name in captured
        if not (
            (role.dtypes[0].is_numeric or role.dtypes[0].is_bool)
            and (role.kind == "itself" or is_own_variable)
        ):
            return 0
    overwritten = set(outline.written_inputs(graph, outline.may_clear_nan)).intersection(meter.variables)
    if overwritten or not meter.variables or not outline.is_self_contained(graph):
        return 0
    devices = {role.device for role in meter.roles if role.kind == "variable"}
    if len(devices) > 1 or "localhost" not in devices.pop():
        return 0
    if _bytes_in(_values(meter, args).values()) > _VARIABLE_BYTES:
        return 0
    given = (
        each for each, placeholder in zip(args, graph.inputs, strict=True) if placeholder.name not in captured
    )
    return min(_LONGEST, _ARGUMENT_BYTES // (_bytes_in(given) or 1))


def _values(meter: Meter, args: Sequence[Tensor]) -> dict[int, Tensor]:
    """Of all the variables, by their positions among the arguments."""
    places = [at for at, role in enumerate(meter.roles) if role.kind == "variable"]
    dtypes = [meter.roles[at].dtypes[0].as_datatype_enum for at in places]
    return dict(zip(places, graphs.read_variables([args[at] for at in places], dtypes), strict=True))


def _bytes_in(tensors: Iterable[Tensor]) -> int:
    return sum(math.prod(each.shape) * each.dtype.size for each in tensors)


def _agree(replayed: Start, real: Start) -> bool:
    """A kernel on several threads may round differently from run to run."""
    pairs = list(zip(replayed.values, real.values, strict=True))
    if all(isinstance(each, np.ndarray) or measure.is_on_host(each) for each in real.values):
        return all(itertools.starmap(_agree_on_host, pairs))
    # A GPU's rounding can move a weight whose gradient is only noise, so all are judged together.
    inexact = [(first, second) for first, second in pairs if is_inexact(second.dtype)]
    gaps = measure.fetch([measure.start_distance(*each) for each in inexact])
    sizes = measure.fetch([measure.start_norm(second) for _, second in inexact])
    gap, size = (math.hypot(*filter(math.isfinite, each)) for each in (gaps, sizes))
    return replayed.spoiled == real.spoiled and gap <= _DRIFT * size


def _agree_on_host(replayed: Tensor | Array, real: Tensor | Array) -> bool:
    first, second = (
        on_host.widened(each if isinstance(each, np.ndarray) else np.asarray(internals.array_view(each)))
        for each in (replayed, real)
    )
    with np.errstate(all="ignore"):
        return first.shape == second.shape and np.allclose(first, second, equal_nan=True)
