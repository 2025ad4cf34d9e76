"""Asks the diagnosis what it has made of a step."""

from __future__ import annotations

from collections import defaultdict

from tapemagic.diagnose.engine import Diagnosis
from tapemagic.diagnose.evidence.proof import cut_lines
from tapemagic.diagnose.evidence.proof_customs import calls_ignoring_upstream
from tapemagic.diagnose.evidence.terms import Terms
from tapemagic.trace import Trace
from tapemagic.trace.proof import Addend, CutLine, Questions


def questions_about(diagnosis: Diagnosis, trace: Trace) -> Questions:
    faults: dict[CutLine, int] = defaultdict(int)
    notes: dict[CutLine, int] = defaultdict(int)
    for claim in diagnosis.claims_of(trace):
        for cut in cut_lines(claim, diagnosis.check):
            found = notes if claim.effect.severity == "note" else faults
            found[cut] |= claim.scene.mask(claim.sources) if claim.scene else 0
    call = diagnosis.check.calls.call_for(trace)
    assert call is not None
    terms = {
        term.name: tuple(Addend(part.node, part.total, part.sign) for part in term.parts)
        for term in diagnosis.check.evidence(Terms).of(call.last)
    }
    ignores_upstream = frozenset(each.backward for each in calls_ignoring_upstream(call.last))
    return Questions(
        faults, {cut: mask for cut, mask in notes.items() if cut not in faults}, terms, ignores_upstream
    )
