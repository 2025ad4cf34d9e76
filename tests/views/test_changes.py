from dataclasses import replace

import pytest

from tapemagic.report import FlowEdge, Report, Unseen
from tapemagic.views import changes
from tests.views.reports import at, call, finding, source

NEAR = finding(id="near", location=at(4, "near.assign(x)"))
FAR = finding(id="far", location=at(7, "far.assign(x)"))
TOTAL = finding(id="total", location=at(9, "total.assign(x)"))
NUMPY = finding(id="numpy", cause="left-tensorflow", location=at(9, "total = x.numpy()"))


def cuts(*findings):
    edges = tuple(FlowEdge("a", "b", "cut", finding=each.id) for each in findings)
    return Report((call(source(), edges=edges),), findings)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (
            cuts(NEAR, FAR, TOTAL),
            cuts(replace(TOTAL, location=at(4, "total.assign(x)"))),
            "2 cuts mended, 1 left",
        ),
        (cuts(NEAR), cuts(), "1 cut mended, none left"),
        (cuts(NEAR), cuts(replace(NEAR, location=at(5, "near.assign_add(x)"))), "No change: 1 cut left"),
        (cuts(TOTAL), cuts(NUMPY), "1 cut mended, 1 new"),
        (cuts(NEAR), cuts(NEAR, NUMPY), "1 new cut, 1 left"),
        (Report((call(),), (finding(cause="non-finite"),)), cuts(), "1 problem mended, none left"),
        (cuts(), cuts(finding(severity="note")), None),
    ],
)
def test_what_changed(before, after, expected):
    assert changes.describe(changes.Baseline.of(before), after) == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (cuts(NEAR), Report(outcome="raised")),
        (cuts(replace(NEAR, first_step=500)), replace(cuts(), outcome="interrupted")),
        (cuts(NEAR), replace(cuts(), unseen=(Unseen("on another thread"),))),
    ],
)
def test_a_run_that_saw_less_mends_nothing(before, after):
    assert changes.describe(changes.Baseline.of(before), after) is None
