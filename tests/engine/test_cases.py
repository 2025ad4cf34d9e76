"""Every program in `tests/cases`, whose causes are model-labelled. `cells.py` has the format."""

import json
from pathlib import Path

import pytest

from tests.engine.cells import verify

CASES = Path(__file__).parent.parent / "cases"


@pytest.mark.parametrize(
    "path", sorted(CASES.rglob("*.py")), ids=lambda path: path.relative_to(CASES).as_posix()
)
def test_case(path):
    report = verify(path.read_text())
    assert not report.unseen
    json.dumps(report.to_dict(), allow_nan=False)
