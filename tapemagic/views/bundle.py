"""The forms of a report that a notebook stores with a cell."""

from __future__ import annotations

from typing import Any

from tapemagic.report import Finding, Report
from tapemagic.views import content, static, text, wording

# Saved notebooks hold this, so it may only gain keys. Any other change takes a new version, and an
# extension that does not know a version leaves the output to the HTML beside it.
SUMMARY_MIME = "application/vnd.tapemagic.summary.v1+json"
WIDGET_MIME = "application/vnd.jupyter.widget-view+json"


def readable(report: Report, change: str | None = None) -> dict[str, Any]:
    return {"text/plain": text.render(report, change), "text/html": static.render(report, change)}


def for_cell(report: Report, change: str | None, model_id: str | None) -> dict[str, Any]:
    """The readable forms, the summary for the sidebar and the editor, and the live panel if there is one."""
    bundle = readable(report, change)
    bundle[SUMMARY_MIME] = {"verdict": content.verdict(report), "findings": list(map(_mark, report.findings))}
    if model_id:
        bundle[WIDGET_MIME] = {"model_id": model_id, "version_major": 2, "version_minor": 0}
    return bundle


def _mark(finding: Finding) -> dict[str, Any]:
    return {
        "severity": finding.severity,
        "title": f"{wording.SIGNS[finding.severity]} {finding.severity}[{finding.cause}]",
        "message": finding.message,
        "details": [finding.label, f"fix: {finding.fix}"],
        "line": content.line(finding.location),
    }
