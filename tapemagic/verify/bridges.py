"""Which cuts a replay's gradient crosses. The diagnosis has decided which of them are faults."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from tapemagic.replay.interpreter import evaluate
from tapemagic.replay.plan import BackwardPlan
from tapemagic.replay.program import Op, Taken, Value, opened
from tapemagic.trace.proof import CutLine


def plan_across(step: Taken, cuts: Collection[CutLine]) -> tuple[BackwardPlan, set[CutLine]]:
    """The plan that bridges these cuts, and those of them that it could bridge in full."""
    bridges = _Bridges(step, cuts)
    plan = BackwardPlan(
        [each.value for each in step.targets], bridges.sources_of, bridges.follows, bridges.passes
    )
    used = {bridges.cut_at(op) for op in (*plan.active, *(start.op for start in plan.starts))}
    return plan, {each for each in cuts if each in used} - bridges.failed


def cut_at(op: Op, step: Taken) -> CutLine | None:
    line = op.place.line or step.trace.line
    if op.kind in ("write", "exit", "stop") or (op.kind == "custom" and step.tape in op.place.tapes):
        return CutLine(op.kind, line.filename, line.number)
    return None if step.tape in op.place.tapes else CutLine("unrecorded", line.filename, line.number)


class _Bridges:
    def __init__(self, step: Taken, cuts: Collection[CutLine]) -> None:
        self.failed: set[CutLine] = set()
        self.cut_at = functools.partial(cut_at, step=step)
        self._cuts = cuts
        self._kinds = {each.kind for each in cuts}
        self._sources: dict[object, int] = defaultdict(int)
        for position, source in enumerate(step.sources):
            self._sources[opened(source) if isinstance(source, Value) else source] |= 1 << position

    def sources_of(self, value: Value) -> int:
        op = value.op
        is_read = op.kind == "read" and ((cut := self.cut_at(op)) is None or cut in self._cuts)
        return self._sources.get(value, 0) | (self._sources.get(op.detail, 0) if is_read else 0)

    def follows(self, value: Value) -> bool:
        op, cut = value.op, self.cut_at(value.op)
        if op.kind == "read":
            return "write" in self._kinds
        if cut is None or cut.kind == "custom":
            return True
        return "unrecorded" in self._kinds if cut.kind == "unrecorded" else cut in self._cuts

    def passes(self, op: Op, carrying: list[Value]) -> bool:
        cut = self.cut_at(op)
        if cut and cut.kind == "exit":
            return self._is_copy(op, cut, carrying)
        if cut and cut.kind == "unrecorded" and op.kind != "read":
            # The cut is at the first of a row of ops that the tape did not see.
            before = (self.cut_at(each.op) for each in carrying if each not in self._sources)
            return cut in self._cuts or any(each and each.kind != "custom" for each in before)
        return True

    def _is_copy(self, op: Op, cut: CutLine, carrying: list[Value]) -> bool:
        """Only data that came back as it left can be bridged. It then stands for the value that it equals."""
        back = np.asarray(op.kept[0])
        for value, tensor in zip(carrying[::-1], evaluate(carrying[::-1]), strict=True):
            left = np.asarray(tensor)
            is_same = np.array_equal(left.astype(back.dtype).ravel(), back.ravel())
            if is_same and len(op.dtypes) == 1 and (back.size == 1 or (back != back.flat[0]).any()):
                op.inputs = (value,)
                return True
        self.failed.add(cut)
        return False
