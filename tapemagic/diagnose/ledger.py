"""Everything learnt about one gradient call, over all its steps."""

from __future__ import annotations

import dataclasses
import math
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from tapemagic.diagnose import structure
from tapemagic.diagnose.causes import non_finite, trend, zero_gradient
from tapemagic.diagnose.claims import SEVERITIES, Claim, Scene
from tapemagic.diagnose.flow import DISCRETE, Flow, mask_of, members
from tapemagic.diagnose.history import History, Row
from tapemagic.syntax.modules import Modules
from tapemagic.trace import Readings, Trace

_KEPT_ANALYSES = 8
_SCALING_PATIENCE = 32  # overflows in a row; by then a loss scale has been halved down to nothing
_LATE_ZERO_STEPS = 5  # a zero that sets in during training must last this long


class Dated(NamedTuple):
    claim: Claim
    step: int


@dataclass(eq=False)
class Analysis:
    """What one structure shows. Every step that has this structure shares it."""

    scene: Scene
    lost: int
    claims: list[Claim]
    readings: Readings | None = None  # the latest close look
    numeric: list[Claim] = field(default_factory=list)


class _Hunger(NamedTuple):
    claims: list[Claim]
    noise: float
    since: int
    analysis: Analysis


class Ledger:
    def __init__(self, first: Trace, modules: Modules) -> None:
        self.first = first
        self.steps = 0
        self.history = History()
        self.unmeasured_reason: str | None = None
        self.ever_non_finite = 0
        self.ever_lost = 0
        self._modules = modules
        self._analyses: OrderedDict[Trace, dict[int, Analysis]] = OrderedDict()
        self._claims: dict[object, Dated] = {}
        self._hungry: dict[int, _Hunger] = {}  # by source
        self._zero_since: dict[int, int] = {}
        self._trend: Dated | None = None
        self._has_rounds = False
        self._overflows = 0
        self._worst_rank = -1
        self.worst: Analysis
        self.last: Analysis

    def add(self, trace: Trace, readings: Readings, weights_are_spoiled: bool) -> None:
        self.steps += readings.steps
        self.history.add(Row(self.steps, readings.loss, readings.norms))
        self.unmeasured_reason = readings.unmeasured_reason or self.unmeasured_reason
        analysis = self.last = self._analysis(trace, readings)
        if readings.thorough or analysis.readings is None:
            analysis.readings = analysis.readings if self.ever_non_finite and analysis.readings else readings

        bad = mask_of(
            position
            for position, norm in enumerate(readings.norms)
            if norm is not None and not math.isfinite(norm)
        )
        self._overflows = self._overflows if bad else 0
        if bad & ~self.ever_non_finite:
            self._note_non_finite(analysis, readings, bad, weights_are_spoiled)
        self._note_zeros(analysis, readings)
        # Under a compiled loop, only the steps that measured its rounds can tell.
        self._has_rounds |= bool(readings.rounds)
        shows_trend = readings.rounds or (readings.thorough and not self._has_rounds)
        if shows_trend and not self.ever_non_finite & ~bad and (not bad or self._trend is None):
            self._note_trend(analysis, readings)

        rank = max(
            (
                2 - ("error", "warning", "note").index(SEVERITIES[each.effect])
                for each in (*analysis.claims, *analysis.numeric)
            ),
            default=0,
        )
        if rank > self._worst_rank or (rank == self._worst_rank == 0 and readings.thorough):
            self.worst, self._worst_rank = analysis, rank

    def claims(self) -> list[Dated]:
        found = [*self._claims.values(), *filter(None, [self._trend])]
        loss = self.history.last and self.history.last.loss
        for position, hunger in self._hungry.items():
            # One that sets in late is convergence if the loss is 0, and chance if it is brief.
            if hunger.since == 1 or (loss != 0 and self.steps - hunger.since + 1 >= _LATE_ZERO_STEPS):
                name = self.first.sources[position].name
                if not (self._trend and self._trend.claim.cause == "vanishing"):
                    found += [
                        Dated(dataclasses.replace(each, sources=(name,)), hunger.since)
                        for each in hunger.claims
                    ]
        explained = {
            name
            for each, _ in found
            if each.effect == "none" and each.cause != "unknown"
            for name in each.sources
        }
        return [
            each
            for each in found
            if each.claim.cause != "unknown" or not explained >= set(each.claim.sources)
        ]

    def zero_claims(self, analysis: Analysis) -> list[Claim]:
        return [
            claim
            for hunger in self._hungry.values()
            if hunger.analysis is analysis
            for claim in hunger.claims
        ]

    def _analysis(self, trace: Trace, readings: Readings) -> Analysis:
        known = self._analyses.get(trace)
        if known is None:
            known = self._analyses[trace] = {}
            if len(self._analyses) > _KEPT_ANALYSES:
                self._analyses.popitem(last=False)
        elif 0 in known:
            return known[0]
        scene = next(iter(known.values())).scene if known else Scene(Flow(trace), self._modules)
        lost = structure.lost_sources(
            scene.flow, mask_of(position for position, norm in enumerate(readings.norms) if norm)
        )
        if lost not in known:
            known[lost] = Analysis(scene, lost, structure.diagnose(scene, lost))
            self.ever_lost |= lost
            self._keep(known[lost].claims)
        return known[lost]

    def _keep(self, claims: Iterable[Claim]) -> None:
        for claim in claims:
            key = (
                claim.cause,
                claim.effect,
                claim.line.filename,
                claim.line.number,
                claim.layer,
                claim.sources,
            )
            self._claims.setdefault(key, Dated(claim, self.steps))

    def _note_non_finite(
        self, analysis: Analysis, readings: Readings, bad: int, weights_are_spoiled: bool
    ) -> None:
        scene = analysis.scene
        earlier = [each for each in self._claims.values() if each.claim.cause == non_finite.CODE]
        claims = non_finite.claims(scene, readings, bad & ~self.ever_non_finite)
        if scene.trace.loss_scaled and all(non_finite.is_overflow(scene, readings, each) for each in claims):
            self._overflows += 1
            if self._overflows < _SCALING_PATIENCE:
                return
        if earlier or weights_are_spoiled:
            claims = [each for each in claims if not non_finite.comes_from_weights(scene, readings, each)]
        if earlier and not readings.thorough:
            claims = []
        if not self.ever_non_finite:
            analysis.readings = readings
        self.ever_non_finite |= bad
        analysis.numeric += claims
        self._keep(claims)

    def _note_zeros(self, analysis: Analysis, readings: Readings) -> None:
        norms = readings.norms
        if self._zero_since or 0 in norms:
            self._zero_since = {
                position: self._zero_since.get(position, self.steps)
                for position, norm in enumerate(norms)
                if norm == 0
            }
        for position, hunger in list(self._hungry.items()):
            if (norm := norms[position]) is None or not norm <= hunger.noise:
                del self._hungry[position]
        if not readings.thorough:
            return
        found: dict[int, _Hunger] = {}
        for starved in zero_gradient.find(analysis.scene, readings):
            claims = _cuts_in_branch(analysis.scene, starved) or [
                zero_gradient.claim(analysis.scene, readings, starved)
            ]
            for position in members(starved.sources & ~analysis.lost):
                since = (
                    self._hungry[position].since
                    if position in self._hungry
                    else self._zero_since.get(position, self.steps)
                )
                before = found.get(position, _Hunger([], 0.0, since, analysis))
                found[position] = _Hunger(
                    before.claims + claims, max(before.noise, starved.noise), since, analysis
                )
        self._hungry = found

    def _note_trend(self, analysis: Analysis, readings: Readings) -> None:
        # Training can cure a vanishing gradient, but an explosion has done its harm.
        if self._trend is None or self._trend.claim.cause == "vanishing":
            if not readings.thorough and analysis.readings:
                readings = dataclasses.replace(readings, backflow=analysis.readings.backflow)
            claim = trend.claim(analysis.scene, readings)
            self._trend = Dated(claim, self._trend.step if self._trend else self.steps) if claim else None


def _cuts_in_branch(scene: Scene, starved: zero_gradient.Starved) -> list[Claim]:
    """A compiled branch that cuts the path gives zeros, because the other branch does not."""
    body = scene.nodes[starved.node].body
    cuts = scene.flow.cuts([starved.node], starved.sources, DISCRETE) if body else ()
    inside = [
        cut
        for cut in cuts
        if cut.node in body and scene.nodes[cut.node].in_branch and scene.nodes[cut.node].dtype != "bool"
    ]
    return structure.cut_claims(scene, inside, "none")
