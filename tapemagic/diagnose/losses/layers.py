"""Ties the calls of Keras layers to the flow of a step, by when they ran."""

from __future__ import annotations

import bisect
import itertools
from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

from tapemagic.diagnose.cause import Cause, Check
from tapemagic.diagnose.flow.scene import Scene
from tapemagic.trace import Event, Line
from tapemagic.trace.layers import LayerCall, LayerRun

_KEPT_CALLS = 1024


class LayerCause(Cause):
    """A cause that judges what the layers of a step did."""

    def __init__(self, check: Check) -> None:
        super().__init__(check)
        self._recent: deque[LayerCall] = deque(maxlen=_KEPT_CALLS)

    def notice(self, event: Event) -> None:
        if isinstance(event, LayerCall):
            self._recent.append(event)

    def calls_in(self, scene: Scene) -> list[LayerCall]:
        """Those that ran while the scene's tape recorded, and those of the inner functions that it ran."""
        if not self._recent:
            return []
        clocks = [node.clock for node in scene.nodes if node.clock and node.timing == "recorded"]
        first, last = min(clocks, default=0), max(clocks, default=0)
        since = itertools.takewhile(lambda call: call.clocks.stop > first, reversed(self._recent))
        found = [call for call in since if call.clocks.start < last][::-1]
        inner = {_place(call.line): call for call in self._recent if call.is_traced}
        if inner:
            places = {_place(line) for node in scene.nodes for line in (node.line, *node.callers)}
            places -= {_place(call.line) for call in found}
            found += [call for place, call in inner.items() if place in places]
        return found


class _Read(NamedTuple):
    clock: int
    identity: int | None
    lines: tuple[Line | None, ...]
    sources: int  # empty unless the variable is a source that gets a gradient this way


class Reads:
    """When each variable was read on the way to the target."""

    def __init__(self, scene: Scene) -> None:
        flow = scene.flow
        self._clocks = sorted(node.clock for node in scene.nodes)
        self._all = sorted(
            (
                _Read(
                    node.clock,
                    scene.nodes[node.inputs[0]].identity,
                    (node.line, *node.callers),
                    flow.own[node.inputs[0]] if flow.gets_gradient[index] and flow.live[index] else 0,
                )
                for index, node in enumerate(scene.nodes)
                if node.kind == "read" and node.inputs and node.real and flow.feeds_target[index]
            ),
            key=_clock,
        )

    def are_timed(self, call: LayerCall) -> bool:
        """False in an inner compiled function, whose nodes all have the time at which it was called."""
        start, stop = (
            bisect.bisect_left(self._clocks, each) for each in (call.clocks.start, call.clocks.stop)
        )
        return start < stop

    def sources(self, call: LayerCall, weights: frozenset[int]) -> int:
        """The sources among these weights that get a gradient through this call."""
        found = 0
        for read in self._during(call):
            found |= read.sources if read.identity in weights else 0
        return found

    def beside(self, call: LayerCall, run: LayerRun, after: bool) -> int:
        """The source that is read next to a layer without weights, on the given side if there is one."""
        reads = self._during(call) if run.weights else self._all
        at = bisect.bisect_left(reads, run.clock, key=_clock) - (not after)
        return reads[min(max(at, 0), len(reads) - 1)].sources if reads else 0

    def _during(self, call: LayerCall) -> list[_Read]:
        start, stop = (
            bisect.bisect_left(self._all, each, key=_clock) for each in (call.clocks.start, call.clocks.stop)
        )
        if self.are_timed(call):
            return self._all[start:stop]
        return [read for read in self._all if _place(call.line) in map(_place, read.lines)]


def _place(line: Line | None) -> Hashable:
    return line and (line.filename, line.number, line.span)


def _clock(read: _Read) -> int:
    return read.clock
