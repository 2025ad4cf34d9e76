"""The report as plain text, for terminals, logs and assertion messages."""

from __future__ import annotations

import unicodedata

from tapemagic.report import Finding, GradientCall, Report
from tapemagic.views import wording

_MAX_ROWS = 20
_MAX_CALLS = 12


def render(report: Report, change: str | None = None) -> str:
    """`change` says what differs from the cell's previous run."""
    headline = [f"tapecheck: {wording.verdict(report).text}", change, wording.progress(report)]
    notes = [_note(finding) for finding in report.findings if finding.severity == "note"]
    further_calls = len(report.gradient_calls) - _MAX_CALLS
    blocks = [
        "\n".join(filter(None, headline)),
        *map(_finding, wording.problems(report)),
        "\n".join(notes),
        *map(_variables, report.gradient_calls[:_MAX_CALLS]),
        f"… and {wording.count(further_calls, 'more gradient call')}" if further_calls > 0 else "",
        "\n".join(map(wording.unseen_text, report.unseen)),
    ]
    return "\n\n".join(filter(None, blocks))


def _finding(finding: Finding) -> str:
    location = finding.location
    gutter = " " * len(str(max([location.line, *(other.location.line for other in finding.related)])))
    circumstances = "; ".join(wording.circumstances(finding))
    lines = [
        f"{finding.severity}[{finding.cause}]: {finding.message}",
        f"{gutter}--> {wording.finding_place(finding)}" + (f" ({circumstances})" if circumstances else ""),
        f"{gutter} |",
    ]
    if location.code:
        before, marked, _ = wording.underlined(location)
        lines.append(f"{location.line:>{len(gutter)}} |   {location.code.expandtabs(1)}")
        lines.append(f"{gutter} |   {' ' * _width(before)}{'^' * max(_width(marked), 1)} {finding.label}")
    else:
        lines.append(f"{gutter} |   {finding.label}")
    lines.append(f"{gutter} |")
    for other in finding.related:
        lines.append(f"{gutter}::: {wording.place(other.location)}: {other.label}")
        if other.location.code:
            lines.append(f"{other.location.line:>{len(gutter)}} |   {other.location.code}")
        lines.append(f"{gutter} |")
    lines += [f"{gutter}why: {finding.why}", f"{gutter}fix: {finding.fix}"]
    return "\n".join(line.rstrip() for line in lines)


def _note(finding: Finding) -> str:
    inferred = ", inferred" if finding.inferred else ""
    return f"note[{finding.cause}]: {finding.message} ({wording.place(finding.location)}{inferred})"


def _variables(call: GradientCall) -> str:
    rows, rest = wording.capped_rows(call, _MAX_ROWS)
    table = [wording.COLUMNS, *(row.cells for row in rows)] if rows else []
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True))
        for cells in table
    ]
    if rest:
        lines.append(rest)
    if call.unmeasured_reason:
        lines.append(f"unmeasured: {call.unmeasured_reason}")
    return "\n".join([wording.call_title(call), *(f"  {line.rstrip()}" for line in lines)])


def _width(text: str) -> int:
    """Terminal columns: a Chinese or Japanese character takes two."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
