"""What a re-run of a cell changed: "2 cuts mended, 1 left"."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from tapemagic.report import Finding, Report
from tapemagic.views import wording

# An edit moves lines and rewrites them, so a finding is recognised by the best likeness left.
_LIKENESSES: tuple[Callable[[Finding], Hashable], ...] = (
    lambda finding: (finding.cause, finding.location.code),
    lambda finding: (finding.cause, finding.location.line, finding.location.function),
    lambda finding: (finding.cause, finding.sources),
)


@dataclass(frozen=True)
class Baseline:
    """The little of a run that the next one is compared with."""

    problems: tuple[Finding, ...]
    only_cuts: bool
    calls: int
    unseen: int

    @classmethod
    def of(cls, report: Report) -> Baseline:
        problems = tuple(wording.problems(report))
        cuts = {edge.finding for call in report.gradient_calls for edge in call.edges if edge.state == "cut"}
        only_cuts = all(finding.id in cuts for finding in problems)
        return cls(problems, only_cuts, len(report.gradient_calls), len(report.unseen))


def describe(before: Baseline, report: Report) -> str | None:
    """None when there is nothing to say, or when this run saw too little to call anything mended."""
    after = Baseline.of(report)
    if not (before.problems or after.problems) or not _looked_as_far(before, report):
        return None
    mended, new = list(before.problems), list(after.problems)
    for likeness in _LIKENESSES:
        for old in list(mended):
            twin = next((finding for finding in new if likeness(finding) == likeness(old)), None)
            if twin:
                mended.remove(old)
                new.remove(twin)
    left = len(before.problems) - len(mended)
    noun = "cut" if before.only_cuts and after.only_cuts else "problem"
    if mended:
        rest = ", ".join(f"{number} {word}" for number, word in ((left, "left"), (len(new), "new")) if number)
        return f"{wording.count(len(mended), noun)} mended, {rest or 'none left'}"
    if new:
        return wording.count(len(new), f"new {noun}") + (f", {left} left" if left else "")
    return f"No change: {wording.count(left, noun)} left"


def _looked_as_far(before: Baseline, report: Report) -> bool:
    steps = max((call.steps for call in report.gradient_calls), default=0)
    stopped_short = report.outcome != "finished" and len(report.gradient_calls) < before.calls
    return (
        steps >= max((finding.first_step for finding in before.problems), default=1)
        and len(report.unseen) <= before.unseen
        and not stopped_short
    )
