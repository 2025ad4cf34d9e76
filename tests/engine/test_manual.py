"""The examples in docs/causes.md do what the page says."""

import re
from pathlib import Path

import pytest

from tapemagic.diagnose.causes import CODES
from tests.engine.cells import run

PAGE = (Path(__file__).parents[2] / "docs" / "causes.md").read_text()
INTRODUCTION, *SECTIONS = PAGE.split("\n## ")


def examples(text):
    return re.findall(r"```python\n(.*?)```", text, flags=re.DOTALL)


def outcome(example):
    return run(f"{examples(INTRODUCTION)[0]}# %% check\n{example}")


@pytest.mark.parametrize("code", CODES)
def test_a_cause_has_a_broken_and_a_mended_example(code):
    (section,) = [each for each in SECTIONS if each.startswith(f"{code}\n")]
    broken, mended = examples(section)
    (marked,) = [number for number, line in enumerate(broken.splitlines(), 2) if line.endswith("# <-")]
    assert [(each.cause, each.location.line) for each in outcome(broken).report.findings] == [(code, marked)]

    error, _, report = outcome(mended)
    assert error is None
    assert [each.cause for each in report.findings if each.severity != "note" or each.cause == code] == []
    assert {source.status for call in report.gradient_calls for source in call.sources} == {"ok"}
