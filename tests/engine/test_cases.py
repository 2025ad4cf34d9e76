"""Every program in `tests/cases`, whose causes are model-labelled. `cells.py` has the format."""

import json
import textwrap
from pathlib import Path

import pytest

from tests.engine.cells import run, split, verify

CASES = Path(__file__).parent.parent / "cases"


@pytest.mark.parametrize(
    "path", sorted(CASES.rglob("*.py")), ids=lambda path: path.relative_to(CASES).as_posix()
)
def test_case(path):
    report = verify(path.read_text())
    assert not report.unseen
    json.dumps(report.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    "name",
    [
        "graph/fit_argmax_layer",
        "graph/fit_py_function_numpy",
        "graph/function_while_assign",
        "numeric/fit_one_unit_softmax",
        "silent/fit_numpy_function_term",
        "more/numeric/fit_stock_rnn_explodes",
        "more/silent/function_filter_state_in_variable",
    ],
)
def test_a_compiled_case_that_ran_before_gives_the_same_report(name):
    *earlier, last = split((CASES / f"{name}.py").read_text())
    rehearsal = f"# %%\ntry:\n{textwrap.indent(last, '    ')}\nexcept Exception:\n    pass\n"

    def summary(cells):
        report = run("".join(cells)).report
        statuses = [source.status for call in report.gradient_calls for source in call.sources]
        return [(each.cause, each.location.code) for each in report.findings], statuses, report.unseen

    assert summary([*earlier, rehearsal, last]) == summary([*earlier, last])
