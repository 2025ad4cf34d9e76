"""Every edit that is offered on `tests/cases` is applied, and the program runs again."""

import json
import re
import zlib
from pathlib import Path

import pytest

from tests.edits import mending
from tests.engine import cases

ROOT = Path(__file__).parents[2]
SHARE = 15


def cases_with_edits():
    """By their snapshots, so a case that loses its edit fails here."""
    for name in cases.CASES:
        path = cases.snapshot_path(name)
        if path.exists() and re.search(r"fix: .* \((exact|review): ", path.read_text()):
            is_light = not re.search(r"\.fit\(|tfp\b", cases.program(name))
            is_quick = is_light and zlib.crc32(name.encode()) % SHARE == 0
            yield pytest.param(name, marks=[] if is_quick else [pytest.mark.slow])


@pytest.mark.parametrize("name", list(cases_with_edits()))
def test_an_offered_edit_mends_its_program(name):
    mending.assert_mended(mending.mend(cases.program(name)))


def classics():
    """Each faulty cell of the demo, after the unchecked cells above it."""
    notebook = json.loads((ROOT / "demo_notebooks" / "2_five_classic_failures.ipynb").read_text())
    sources = ["".join(each["source"]) for each in notebook["cells"] if each["cell_type"] == "code"]
    checked = [at for at, each in enumerate(sources) if each.startswith("%%tapecheck")]
    for at in checked[::2]:
        earlier = "".join(f"# %%\n{each}\n" for each in sources[:at] if not each.startswith("%"))
        yield earlier + "# %% check\n" + sources[at].split("\n", 1)[1] + "\n"


@pytest.mark.parametrize("number", range(5))
def test_a_classic_is_mended_by_its_edits_alone(number):
    result = mending.mend(list(classics())[number])
    assert result.safeties == {"exact"}
    mending.assert_mended(result)


def test_the_judge_notices_a_gradient_that_is_still_wrong():
    program = (
        "import tensorflow as tf\nw = tf.Variable(2.0)\n# %% check\n"
        "with tf.GradientTape() as tape:\n    loss = w * tf.stop_gradient(w)\ntape.gradient(loss, w)\n"
    )
    with pytest.raises(AssertionError):
        mending.assert_exact(program, program)
