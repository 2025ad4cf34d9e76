"""Finds the ops that a gradient passes through."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from tapemagic.replay.program import Op, Value, ancestors, opened
from tapemagic.tf.registry import gradient_kind

MOST_NUMBERS = 10**9  # in the results of those ops


class BackwardPlan:
    """The ops through which a gradient gets from `ends` to the sources. All else is a constant.

    `sources_of` gives the sources that a value is, as a bit mask. `follows` limits the search, and
    `passes` has the last word on an op, given those of its inputs that carry a gradient.
    """

    def __init__(
        self,
        ends: Sequence[Value],
        sources_of: Callable[[Value], int],
        follows: Callable[[Value], bool],
        passes: Callable[[Op, list[Value]], bool] = lambda *_: True,
    ) -> None:
        self.ends = [opened(each) for each in ends]
        self.starts: dict[Value, int] = {}
        self.active: dict[Op, int] = {}  # in order, with the sources behind each

        def goes_on(value: Value) -> bool:
            if value.op.kind == "call":
                return follows(value)
            if mask := sources_of(value):
                self.starts[value] = mask
            if not (value.can_carry and follows(value) and _has_gradient(value.op)):
                return False
            value.op.inputs = tuple(opened(each) if follows(each) else each for each in value.op.inputs)
            return True

        for end in self.ends:
            goes_on(end)
        for op in ancestors(self.ends, goes_on):
            for each in op.inputs:  # the search skips the other results of an op that it has seen
                if each.op.kind != "call" and (mask := sources_of(each)):
                    self.starts[each] = mask
            carrying = [each for each in op.inputs if self.behind(each)]
            if carrying and passes(op, carrying):
                self.active[op] = functools.reduce(int.__or__, map(self.behind, carrying))

    def behind(self, value: Value) -> int:
        """The sources that a gradient from this value gets back to."""
        return (self.starts.get(value, 0) | self.active.get(value.op, 0)) if value.can_carry else 0


def _has_gradient(op: Op) -> bool:
    return op.kind not in ("op", "draw", "state") or gradient_kind(op.name) == "some"
