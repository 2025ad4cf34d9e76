"""Gives findings the edits that their causes offer."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from tapemagic.diagnose.afterwards import with_reruns
from tapemagic.diagnose.cause import Cause
from tapemagic.diagnose.claims import Claim
from tapemagic.report import Finding
from tapemagic.syntax.edits import FOLLOWS, Fix, Unsafe
from tapemagic.syntax.edits.splices import as_edits
from tapemagic.syntax.modules import Modules


def with_edits(
    merged: Sequence[tuple[Finding, Sequence[Claim]]], causes: Mapping[str, Cause], modules: Modules
) -> list[Finding]:
    """Each finding comes with its claims, of which the first speaks.

    Edits are offered only where every error and warning has some. A fault that needs the user's judgement
    often calls for another design, and mending around it would leave a program that is still wrong.
    """
    offers: dict[str, Fix] = {}
    for finding, claims in merged:
        if finding.severity != "note":
            if (fix := _fix_of(claims, causes, modules)) is None:
                return [finding for finding, _ in merged]
            offers |= {} if fix is FOLLOWS else {finding.id: fix}
    joint = _joined(offers, modules)
    return [_with(each, joint[each.id], modules) if each.id in joint else each for each, _ in merged]


def _fix_of(claims: Sequence[Claim], causes: Mapping[str, Cause], modules: Modules) -> Fix | None:
    """Each fault on the line needs a fix. One that clashes with the others waits for the next check."""
    found = FOLLOWS
    for claim in (each for each in claims if each.effect.severity != "note"):
        try:
            fix = causes[claim.cause].fix(claim)
        except Unsafe:
            return None
        if fix is None or not (fix is FOLLOWS or _applies(fix, modules)):
            return None
        both = _together([found, fix])
        found = both if _applies(both, modules) else found
    return found


def _joined(offers: Mapping[str, Fix], modules: Modules) -> dict[str, Fix]:
    """Findings that change the same line share one fix, so that their edits are identical."""
    joint: dict[str, Fix] = {}
    for identifier, fix in offers.items():
        if _applies(_together([fix, *joint.values()]), modules):
            near = [
                other
                for other, theirs in joint.items()
                if any(one.shares_a_line(each) for one in fix.splices for each in theirs.splices)
            ]
            joint |= dict.fromkeys([identifier, *near], _together([fix, *(joint[each] for each in near)]))
    return joint


def _together(fixes: Sequence[Fix]) -> Fix:
    splices = frozenset(splice for each in fixes for splice in each.splices)
    new_names = frozenset(name for each in fixes for name in each.new_names)
    return Fix(splices, "exact" if all(each.safety == "exact" for each in fixes) else "review", new_names)


def _applies(fix: Fix, modules: Modules) -> bool:
    try:
        return len(dict(fix.new_names)) == len(fix.new_names) and bool(as_edits(fix.splices, modules))
    except Unsafe:
        return False


def _with(finding: Finding, fix: Fix, modules: Modules) -> Finding:
    edited = dataclasses.replace(finding, edits=as_edits(fix.splices, modules), safety=fix.safety)
    return with_reruns(edited, fix, modules)
