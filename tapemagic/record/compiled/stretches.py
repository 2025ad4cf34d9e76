"""Keeps a stretch of runs as one copy of the variables and each run's arguments, to go through it again.

A small step feels a copy before each run. A stretch needs a function that touches nothing but its variables,
and writes that leave a NaN in place, so that a look at its end misses none.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tapemagic.record import internals
from tapemagic.record.compiled import outline
from tapemagic.record.compiled.side_copy.meter import Meter, Start
from tapemagic.record.internals import CompiledFunction, Tensor, graphs
from tapemagic.record.measure import on_host

_SHORTEST, _LONGEST = 8, 32
_RUNS_PER_KEPT_RUN = 32  # the last stretch is always gone through, which must cost little beside all runs
FIRST_RUN = _SHORTEST * _RUNS_PER_KEPT_RUN
_VARIABLE_BYTES, _ARGUMENT_BYTES = 2**24, 2**25
_HOST = "/job:localhost/replica:0/task:0/device:CPU:0"


class Layout(NamedTuple):
    variables: dict[int, tf.DType]  # by their positions among the arguments
    longest: int

    def length_at(self, run: int) -> int:
        return min(self.longest, run // _RUNS_PER_KEPT_RUN)


class Replayed(NamedTuple):
    start: Start
    later: int  # how many runs of the stretch came after it
    spoils: bool  # whether it left a new NaN or Inf in a variable
    follows_spoiling: bool


def layout_of(function: CompiledFunction, args: Sequence[Tensor], meter: Meter) -> Layout | None:
    """None where the function's runs cannot be kept in stretches."""
    graph = function.graph
    roles = {at: role for at, role in enumerate(meter.roles) if role.kind != "itself"}
    captured = {each.name for each in graph.internal_captures}
    if not (
        meter.variables
        and all(role.dtypes[0].is_numeric or role.dtypes[0].is_bool for role in meter.roles)
        and all(role.kind == "variable" and role.device == _HOST for role in roles.values())
        and all(graph.inputs[at].name in captured for at in roles)
        and outline.is_self_contained(graph)
        and set(outline.written_inputs(graph, outline.may_clear_nan)).isdisjoint(meter.variables)
    ):
        return None
    variables = {at: role.dtypes[0] for at, role in roles.items()}
    given = [
        each for at, each in enumerate(args) if at not in roles and graph.inputs[at].name not in captured
    ]
    longest = min(_LONGEST, _ARGUMENT_BYTES // (_bytes_in(given) or 1))
    fits = longest >= _SHORTEST and _bytes_in(_read(variables, args)) <= _VARIABLE_BYTES
    return Layout(variables, longest) if fits else None


class Stretch:
    def __init__(
        self, function: CompiledFunction, args: Sequence[Tensor], meter: Meter, layout: Layout, length: int
    ) -> None:
        self.runs: list[Sequence[Tensor]] = []  # the arguments of each
        self.length = length  # the most runs that it takes
        self.is_open = True
        self.end: Start | None = None  # the real variables after its last run
        self._function = function
        self._args = args
        self._meter = meter
        values = map(internals.array_view, _read(layout.variables, args))
        self._first = dict(zip(layout.variables, map(np.array, values), strict=True))

    def close(self) -> None:
        """Call it once, before anything else changes the variables, and before `replay`."""
        self.is_open = False
        with contextlib.suppress(tf.errors.OpError):
            self.end = self._meter.start(self._args)

    def replay(self) -> list[Replayed] | None:
        """The last run, and those around a new NaN. None unless it ends as the real runs did."""
        found, follows_spoiling, last = [], False, None
        try:
            for count, (start, last) in enumerate(itertools.pairwise(self._starts()), 1):
                later, spoils = len(self.runs) - count, last.spoiled > start.spoiled
                if spoils or follows_spoiling or not later:
                    found.append(Replayed(start, later, spoils, follows_spoiling))
                follows_spoiling = spoils
        except tf.errors.OpError:
            return None
        return found if last and self.end and all(map(_agree, last.values, self.end.values)) else None

    def _starts(self) -> Iterator[Start]:
        """Of each run, and of one more. The user's own function runs, on stand-ins for its variables."""
        roles = self._meter.roles
        stand_ins = {at: graphs.new_variable(each, roles[at].device) for at, each in self._first.items()}
        given: list[Tensor] = []
        for args in self.runs:
            given = [stand_ins.get(at, each) for at, each in enumerate(args)]
            yield self._meter.start(given)
            graphs.run_again(self._function, given)
        if given:
            yield self._meter.start(given)


def _read(variables: dict[int, tf.DType], args: Sequence[Tensor]) -> list[Tensor]:
    dtypes = [each.as_datatype_enum for each in variables.values()]
    return graphs.read_variables([args[at] for at in variables], dtypes)


def _bytes_in(tensors: Sequence[Tensor]) -> int:
    return sum(math.prod(each.shape) * each.dtype.size for each in tensors)


def _agree(replayed: Any, real: Any) -> bool:
    """A kernel on several threads may round differently from run to run."""
    first, second = (
        on_host.widened(each if isinstance(each, np.ndarray) else np.asarray(internals.array_view(each)))
        for each in (replayed, real)
    )
    with np.errstate(all="ignore"):
        return first.shape == second.shape and np.allclose(first, second, 1e-5, 1e-8, equal_nan=True)
