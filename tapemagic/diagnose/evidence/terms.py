"""The terms of a target that is a sum, with their values over the steps."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from tapemagic.diagnose.calls import Call, Step
from tapemagic.diagnose.cause import Check, Evidence
from tapemagic.diagnose.evidence.proof import Proofs
from tapemagic.diagnose.flow.scene import Scene
from tapemagic.diagnose.history import as_measure
from tapemagic.diagnose.losses.sums import Summand, summands
from tapemagic.report import GradientCall, Term

_MOST_STEPS = 512  # with values; then those that the call's history has dropped go too


@dataclass
class _Table:
    sources: dict[str, int] = field(default_factory=dict)  # by term
    values: dict[int, dict[str, float]] = field(default_factory=dict)  # by step, then by term


class Terms(Evidence):
    def __init__(self, check: Check) -> None:
        super().__init__(check)
        self._summands: WeakKeyDictionary[Scene, tuple[Summand, ...]] = WeakKeyDictionary()
        self._tables: dict[Call, _Table] = {}

    def of(self, scene: Scene) -> tuple[Summand, ...]:
        """Empty unless the target is a sum."""
        if scene not in self._summands:
            self._summands[scene] = summands(scene)
        return self._summands[scene]

    def follow(self, step: Step) -> None:
        if step.has_new_scene and (terms := self.of(step.scene)):
            known = self._tables.setdefault(step.call, _Table()).sources
            for term in terms:
                for part in term.parts:
                    known[term.name] = known.get(term.name, 0) | step.scene.flow.live[part.node]
        table = self._tables.get(step.call)
        if table is None:
            return
        found = {term.name: term.value(step.readings) for term in self.of(step.scene)}
        if measured := {name: value for name, value in found.items() if value is not None}:
            table.values[step.number] = measured
        if len(table.values) > _MOST_STEPS:
            kept = {step.number, *(row.step for row in step.call.history.rows())}
            table.values = {number: each for number, each in table.values.items() if number in kept}

    def annotate(self, call: Call, shown: GradientCall) -> GradientCall:
        table = self._tables.get(call)
        if table is None:
            return shown
        rows = [table.values.get(number, {}) for number in shown.history_steps]
        terms = tuple(
            Term(
                name,
                as_measure(
                    next((each[name] for each in reversed(table.values.values()) if name in each), None)
                ),
                call.last.names(sources),
                *self.check.evidence(Proofs).of_term(call, name),
                history=tuple(as_measure(row.get(name)) for row in rows),
            )
            for name, sources in table.sources.items()
        )
        return dataclasses.replace(shown, terms=terms)
