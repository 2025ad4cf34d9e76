"""The phrases that every view shares. In all of them, `backticks` mark code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from tapemagic.report import Finding, GradientCall, Location, Measure, Report, Source, Status, Unseen, Watched

Tone = Literal["error", "warning", "unknown", "running", "ok"]

SIGNS: dict[str, str] = {"error": "✕", "warning": "!", "note": "◇", "unknown": "?", "running": "…", "ok": "✓"}
STATUS_WORDS: dict[Status, str] = {
    "ok": "✓ ok",
    "partial": "◐ partial",
    "zero": "○ zero",
    "none": "✕ None",
    "non-finite": "▲ NaN/Inf",
    "unmeasured": "? unmeasured",
}
COLUMNS = ("variable", "status", "norm", "shape", "dtype", "watched", "reaches target")

_STATUS_TONES: dict[Status, Tone] = {
    "ok": "ok",
    "partial": "warning",
    "zero": "warning",
    "none": "error",
    "non-finite": "error",
    "unmeasured": "unknown",
}
_ABSENT_NORMS: dict[Status, str] = {"none": "None", "zero": "0", "non-finite": "NaN/Inf"}
_SYMPTOMS: dict[Status, str] = {
    "none": "no gradient",
    "non-finite": "a NaN or Inf gradient",
    "zero": "a zero gradient",
    "partial": "an incomplete gradient",
}


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    text: str


@dataclass(frozen=True)
class Row:
    """A line of the variables table: one text for each of `COLUMNS`."""

    cells: tuple[str, ...]
    tone: Tone
    source: Source | None  # None for a variable that was watched but not asked for


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def problems(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.severity != "note"]


def verdict(report: Report) -> Verdict:
    """The report in one line. It is `ok` only when everything was checked and nothing was found."""
    gaps = f"; {count(len(report.unseen), 'part')} could not be checked" if report.unseen else ""
    if found := problems(report):
        errors = sum(finding.severity == "error" for finding in found)
        tally = [count(n, noun) for n, noun in ((errors, "error"), (len(found) - errors, "warning")) if n]
        so_far = " so far" if report.outcome == "running" else ""
        symptom = (
            _symptom(report, {name for finding in found for name in finding.sources}) or found[0].message
        )
        return Verdict("error" if errors else "warning", f"{' and '.join(tally)}{so_far}: {symptom}{gaps}")
    if report.outcome == "running":
        return Verdict("running", f"Running: no problems so far{gaps}")
    if not report.gradient_calls:
        return Verdict("unknown", _why_nothing_was_checked(report))
    if excused := _symptom(report):
        return Verdict("unknown", f"No errors or warnings, but {excused}{gaps}")
    sources = [source for call in report.gradient_calls for source in call.sources]
    if unmeasured := sum(source.status == "unmeasured" for source in sources):
        return Verdict("unknown", f"No cuts found, but {count(unmeasured, 'gradient')} went unmeasured{gaps}")
    if gaps:
        return Verdict("unknown", f"No problems in what was checked{gaps}")
    if report.outcome != "finished":
        return Verdict("unknown", "No gradient problems up to where the code stopped")
    if not sources:
        return Verdict("unknown", "No errors or warnings, but no gradient was asked for")
    names = {source.name for source in sources}
    reached = f"`{sources[0].name}`" if len(names) == 1 else _all_sources(len(names))
    return Verdict("ok", f"No problems: gradients reach {reached}")


def _why_nothing_was_checked(report: Report) -> str:
    if any(gap.internal for gap in report.unseen):
        return "Nothing was checked: tapemagic itself failed"
    if report.unseen:
        return "No gradient could be checked"
    if report.outcome == "finished":
        return "Nothing to check: no gradient was taken"
    return "Nothing to check: the code stopped before it took a gradient"


def _symptom(report: Report, among: Container[str] | None = None) -> str | None:
    sources = [source for call in report.gradient_calls for source in call.sources]
    total = len({source.name for source in sources})
    sources = [source for source in sources if among is None or source.name in among]
    for status, symptom in _SYMPTOMS.items():
        names = list({source.name: None for source in sources if source.status == status})
        if len(names) == 1:
            return f"`{names[0]}` gets {symptom}"
        if status == "none" and len(names) == total > 0:
            return (
                "neither source gets a gradient"
                if total == 2
                else f"none of the {total:,} sources gets a gradient"
            )
        if names:
            share = _all_sources(total) if len(names) == total else f"{len(names):,} of {total:,} sources"
            return f"{share} get {symptom}"
    return None


def _all_sources(total: int) -> str:
    return "both sources" if total == 2 else f"all {total:,} sources"


def progress(report: Report) -> str | None:
    """How far the run got, unless it was a single step that ended normally."""
    call = max(report.gradient_calls, key=lambda call: call.steps, default=None)
    parts = []
    if call and (call.steps > 1 or report.outcome == "running"):
        parts.append(f"step {call.steps:,}" if report.outcome == "running" else count(call.steps, "step"))
        if call.loss_history and call.loss_history[-1] is not None:
            parts.append(f"`{call.target}` = {measure(call.loss_history[-1])}")
    if report.outcome == "interrupted":
        parts.append("interrupted")
    if report.outcome == "raised":
        headline = (report.exception or "an exception").strip().partition("\n")[0]
        parts.append(f"raised {shorten(headline, 160)}")
    return " · ".join(parts) or None


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def repeated(text: str, times: int) -> str:
    return f"{text} ×{times:,}" if times > 1 else text


def measure(value: Measure) -> str:
    if value is None:
        return "None"
    if isinstance(value, str):
        return "NaN" if value == "nan" else "Inf"
    return f"{float(f'{value:.3g}'):g}"  # 7000, not 7e+03


def shape(dimensions: tuple[int | None, ...] | None) -> str:
    return "?" if dimensions is None else str(tuple(dimensions))


def place(location: Location, *, brief: bool = False) -> str:
    if location.cell is not None:
        return f"cell {location.cell}, line {location.line}"
    if location.file:
        return f"{PurePath(location.file).name if brief else location.file}, line {location.line}"
    return f"line {location.line}"


def finding_place(finding: Finding) -> str:
    function = finding.location.function
    return place(finding.location) + (f", in {function}" if function else "")


def circumstances(finding: Finding) -> list[str]:
    facts = [
        (finding.runs > 1, f"ran {finding.runs:,} times"),
        (finding.first_step > 1, f"first at step {finding.first_step:,}"),
        (finding.inferred, "inferred from the code, not observed"),
    ]
    return [text for holds, text in facts if holds]


def underlined(location: Location) -> tuple[str, str, str]:
    """The line's code before, under and after the underline."""
    start, end = location.span or (0, len(location.code))
    return location.code[:start], location.code[start:end], location.code[end:]


def call_title(call: GradientCall) -> str:
    facts = [place(call.location, brief=True)]
    if call.steps > 1:
        facts.append(count(call.steps, "step"))
    if call.compiled:
        facts.append("compiled")
    return f"{call.method} of `{call.target}` ({', '.join(facts)})"


def unseen_text(gap: Unseen) -> str:
    lead = "fault inside tapemagic, not in your code" if gap.internal else "not checked"
    where = f" ({place(gap.location)})" if gap.location else ""
    return f"{lead}{where}: {gap.reason}"


def norm_text(source: Source) -> str:
    return _ABSENT_NORMS.get(source.last_status, "–") if source.norm is None else measure(source.norm)


def rows(call: GradientCall) -> list[Row]:
    asked = [
        Row(
            (source.name, STATUS_WORDS[source.status], norm_text(source), *_facts(source, source.watched)),
            _STATUS_TONES[source.status],
            source,
        )
        for source in call.sources
    ]
    # A loop may make a variable under the same name in every pass.
    others = [
        Row((repeated(other.name, times), "not asked for", "–", *_facts(other, True)), "unknown", None)
        for other, times in Counter(call.also_watched).items()
    ]
    return asked + others


def capped_rows(call: GradientCall, limit: int) -> tuple[list[Row], str | None]:
    """At most `limit` rows, problems before the rest, and a line on those left out."""
    everything = rows(call)
    ranked = sorted(range(len(everything)), key=lambda i: everything[i].tone not in ("error", "warning"))
    left_out = Counter(everything[index].cells[COLUMNS.index("status")] for index in ranked[limit:])
    tally = ", ".join(f"{status} ({number:,})" for status, number in left_out.items())
    rest = f"… and {len(everything) - limit:,} more: {tally}" if left_out else None
    return [everything[index] for index in sorted(ranked[:limit])], rest


def _facts(variable: Source | Watched, watched: bool) -> tuple[str, ...]:
    answers = ("yes" if fact else "no" for fact in (watched, variable.reaches_target))
    return shape(variable.shape), variable.dtype, *answers
