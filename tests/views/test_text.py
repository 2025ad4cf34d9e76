from dataclasses import replace

import pytest

from tapemagic.report import Location, Report, Unseen
from tapemagic.views import text, wording
from tests.views import reports
from tests.views.reports import call, finding, source


def test_a_finding_reads_like_a_compiler_error():
    assert text.render(reports.cut()).splitlines() == [
        "tapecheck: 1 error: `w` gets no gradient",
        "",
        "error[state-write]: no gradient reaches `w`",
        "  --> cell 2, line 14, in Recurrent.__call__ (ran 6 times)",
        "   |",
        "14 |   history[t].assign(new)",
        "   |              ^^^^^^^^^^^ `new` is stored in the variable `history`",
        "   |",
        "  why: `loss` reads `history`, and a variable keeps a value but not how it was computed",
        "  fix: append `new` to a list",
        "",
        "gradient of `loss` (cell 2, line 20)",
        "  variable  status         norm  shape   dtype    watched  reaches target",
        "  w         ✕ None         None  (3, 5)  float32  yes      yes",
        "  b         ✓ ok           0.5   (3, 5)  float32  yes      yes",
        "  scale     not asked for  –     ()      float32  yes      yes",
    ]


def test_the_underline_allows_for_wide_characters():
    location = Location(None, "train.py", 3, "状態.assign(x)", span=(3, 12))
    rendered = text.render(Report(findings=(finding(location=location),)))
    assert "3 |   状態.assign(x)\n  |        ^^^^^^^^^ " in rendered


def test_notes_gaps_and_guesses_are_shown_as_such():
    rendered = text.render(reports.odd_norms())
    assert "\nnote[stop-gradient]: `target` is held still on purpose (cell 2, line 14)\n" in rendered
    assert "first at step 2; inferred from the code, not observed" in rendered
    assert "unmeasured: the graph draws seeded random numbers" in rendered
    assert "fault inside tapemagic, not in your code: KeyError: 7" in rendered


def test_a_long_table_keeps_its_problems():
    sources = [source(f"w{index}") for index in range(100)] + [source("last", "zero", 0.0)]
    rendered = text.render(Report((call(*sources),)))
    assert "last      ○ zero" in rendered
    assert "… and 81 more: ✓ ok (81)" in rendered


def test_a_healthy_run_is_called_healthy():
    assert wording.verdict(reports.healthy()) == wording.Verdict("ok", "No problems: gradients reach `w`")


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (Report(), "no gradient was taken"),
        (Report(outcome="raised"), "stopped before it took a gradient"),
        (Report(unseen=(Unseen("on another thread"),)), "No gradient could be checked"),
        (Report(unseen=(Unseen("KeyError", internal=True),)), "tapemagic itself failed"),
        (replace(reports.healthy(), unseen=(Unseen("on another thread"),)), "1 part could not be checked"),
        (replace(reports.healthy(), outcome="interrupted"), "up to where the code stopped"),
        (Report((call(source(status="unmeasured", norm=None)),)), "1 gradient went unmeasured"),
        (Report((call(source(status="none", norm=None)),)), "but `w` gets no gradient"),
        (Report((call(),)), "no gradient was asked for"),
    ],
)
def test_the_verdict_never_reassures_falsely(report, expected):
    verdict = wording.verdict(report)
    assert verdict.tone == "unknown"
    assert expected in verdict.text


def test_a_report_has_a_short_repr_and_a_full_display():
    report = reports.deep()
    assert repr(report) == "<Report: 1 error: 71 of 120 sources get no gradient>"
    assert str(report) == report._repr_mimebundle_()["text/plain"] == text.render(report)
    assert "error[state-write]" in report._repr_mimebundle_()["text/html"]
