"""Merges claims into findings, one for each line and cause, and places them in the user's editor."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from tapemagic.diagnose.causes import CUTS
from tapemagic.diagnose.claims import SEVERITIES, Claim, Effect, listed
from tapemagic.diagnose.ledger import Dated
from tapemagic.report import Finding, Location, Related
from tapemagic.syntax.modules import Modules
from tapemagic.trace import Line

_IGNORE = re.compile(r"#\s*tapecheck:\s*ignore(?:\[([^\]]*)\])?")
_MESSAGES: dict[Effect, str] = {
    "none": "no gradient reaches {}",
    "raises": "no gradient reaches {}",
    "non-finite": "the gradient of {} is NaN or Inf",
    "partial": "part of the gradient of {} is lost",
    "zero": "the gradient of {} is zero",
    "vanishing": "the gradient vanishes on its way to {}",
    "exploding": "the gradient explodes on its way to {}",
    "deliberate": "one path from {} carries no gradient",
    "left-out": "no gradient is asked for {}",
}
_CUT_ORDER = list(CUTS)


def key_of(claim: Claim) -> tuple[object, ...]:
    """Cuts on one line are one finding: mending the line mends them all."""
    line = claim.line
    if claim.cause in CUTS:
        return (line.filename, line.number, claim.layer)
    return (line.filename, line.number, claim.layer, claim.cause, "" if claim.nodes else claim.wording.why)


def merge(claims: Iterable[Dated], modules: Modules) -> dict[tuple[object, ...], Finding]:
    groups: dict[tuple[object, ...], list[Dated]] = defaultdict(list)
    for dated in claims:
        groups[key_of(dated.claim)].append(dated)
    ordered = sorted(
        ((key, sorted(group, key=_gravity)) for key, group in groups.items()),
        key=lambda item: ("error", "warning", "note").index(SEVERITIES[item[1][0].claim.effect]),
    )
    return {key: _finding(f"f{number}", group, modules) for number, (key, group) in enumerate(ordered, 1)}


def is_ignored(claim: Claim, codes: frozenset[str], modules: Modules) -> bool:
    module, number = modules[claim.line.filename], claim.line.number
    statement = module.statement_at(number)
    is_simple = statement is not None and not hasattr(statement, "body")
    numbers = (
        range(statement.lineno, (statement.end_lineno or number) + 1) if statement and is_simple else [number]
    )
    comments = filter(None, (_IGNORE.search(module.text(each)) for each in numbers))
    return claim.cause in codes or any(
        each[1] is None or claim.cause in re.split(r"[\s,]+", each[1]) for each in comments
    )


def locate(line: Line, modules: Modules) -> Location:
    place, text = (
        modules.workspace.place(line.filename, line.number),
        modules[line.filename].text(line.number),
    )
    code, span = text.strip(), None
    if code and line.span:
        first, last_line, last = line.span
        indent, raw = len(text) - len(text.lstrip()), text.encode()
        start = len(raw[:first].decode(errors="ignore")) - indent
        end = len(raw[:last].decode(errors="ignore")) - indent if last_line == line.number else len(code)
        span = (start, min(end, len(code))) if 0 <= start < end else None
    return Location(place.cell, place.file, place.line, code, _function(line, modules), span, place.cell_id)


def _function(line: Line, modules: Modules) -> str | None:
    """A compiled op remembers a method's name, but not its class."""
    module = modules[line.filename]
    found = module.function_around(line.number)
    if isinstance(found, ast.FunctionDef) and found.name == line.function:
        owner = next(module.ancestors(found), None)
        return f"{owner.name}.{found.name}" if isinstance(owner, ast.ClassDef) else found.name
    return line.function


def _gravity(dated: Dated) -> tuple[int, int, int]:
    claim = dated.claim
    severity = ("error", "warning", "note").index(SEVERITIES[claim.effect])
    return severity, _CUT_ORDER.index(claim.cause) if claim.cause in CUTS else 0, dated.step


def _finding(identifier: str, group: Sequence[Dated], modules: Modules) -> Finding:
    claim = group[0].claim
    severity, wording = SEVERITIES[claim.effect], claim.wording
    group = [each for each in group if severity == "note" or SEVERITIES[each.claim.effect] != "note"]
    gravest = _names(each.claim for each in group if SEVERITIES[each.claim.effect] == severity)
    sources = _names(each.claim for each in group)
    message = wording.message or _MESSAGES[claim.effect].format(listed(gravest, room=80))
    if rest := [name for name in sources if name not in gravest]:
        message += f", and {_MESSAGES['partial'].format(listed(rest))}"

    related = [*wording.related]
    others = {each.claim.cause: each.claim for each in group if each.claim.cause != claim.cause}
    why = wording.why + "".join(f". Also, {other.wording.label}" for other in others.values())
    if claim.line.caller:
        related.append(("called from here", claim.line.caller))
    here = (claim.line.filename, claim.line.number)
    return Finding(
        id=identifier,
        cause=claim.cause,
        severity=severity,
        sources=sources,
        message=message,
        label=wording.label,
        why=why,
        fix=wording.fix,
        location=locate(claim.line, modules),
        related=tuple(
            Related(label, locate(line, modules))
            for label, line in related
            if (line.filename, line.number) != here
        ),
        runs=max(each.claim.runs for each in group),
        first_step=min(each.step for each in group),
        inferred=claim.inferred,
        chain=claim.chain,
    )


def _names(claims: Iterable[Claim]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for claim in claims for name in claim.sources))
