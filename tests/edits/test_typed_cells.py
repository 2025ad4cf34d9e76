"""Edits fit the cell as the editor shows it, which is not always the text that Python compiled."""

import textwrap

import pytest

import tapemagic
from tests.edits.drafts import applied
from tests.edits.mending import faults
from tests.engine.cells import fresh_shell

SETUP = "import numpy as np, tensorflow as tf\nw = tf.Variable([1.0, 2.0])"
MAGIC = "%%tapecheck --text\n"
BODY = """\
doubled = w * 2  # twice
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(doubled)
gradient = tape.gradient(loss, w)
"""
MENDED = """\
with tf.GradientTape() as tape:
    doubled = w * 2  # twice
    loss = tf.reduce_sum(doubled)
gradient = tape.gradient(loss, w)
"""


def findings_of(*cells):
    with fresh_shell() as shell:
        shell.run_line_magic("load_ext", "tapemagic")
        for cell in cells:
            shell.run_cell(cell, store_history=True)
        return faults(tapemagic.last_report())


STYLES = {
    "plain": lambda body: MAGIC + body,
    "no final newline": lambda body: MAGIC + body.rstrip(),
    "blank lines above": lambda body: "\n\n" + MAGIC + "\n" + body,
    "tabs": lambda body: MAGIC + body.replace("    ", "\t"),
    "two spaces": lambda body: MAGIC + body.replace("    ", "  "),
    "non-ASCII": lambda body: MAGIC + body.replace("doubled", "größe").replace("twice", "две 🙂"),
    "odd separators": lambda body: MAGIC + "note = 'a\x0cb\u2028c'\n" + body,
    "magics above": lambda body: MAGIC + "%precision 3\n!true \\\n  twice\n" + body,
    "timed": lambda body: MAGIC + "%%time\n" + body,
    "indented as a whole": lambda body: textwrap.indent(MAGIC + body, "  "),
}


@pytest.mark.parametrize("style", STYLES)
def test_an_edit_fits_the_cell_as_it_was_typed(style):
    typed = STYLES[style]
    (finding,) = findings_of(SETUP, typed(BODY))
    assert applied(typed(BODY), finding.edits) == typed(MENDED)
    assert not findings_of(SETUP, typed(MENDED))


def test_windows_line_endings_give_the_same_edits():
    (plain,), (windows,) = (findings_of(SETUP, (MAGIC + BODY).replace("\n", end)) for end in ("\n", "\r\n"))
    assert windows.edits == plain.edits != ()


def test_a_line_with_a_magic_is_never_rewritten():
    cell = MAGIC + BODY.replace("gradient = tape.gradient(loss", "%time tape.gradient(-loss")
    findings = findings_of(SETUP, cell)
    assert findings and not any(
        "%time" in edit.old or "gradient" in edit.new for each in findings for edit in each.edits
    )


def test_a_cell_that_ran_twice_gets_one_edit():
    helper = "def energy(v):\n    return np.sum(v.numpy() ** 2)"
    cell = (
        MAGIC + "with tf.GradientTape() as tape:\n    loss = tf.constant(energy(w))\ntape.gradient(loss, w)"
    )
    (finding,) = findings_of(SETUP, helper, cell, helper, cell)
    assert [each.cell for each in finding.edits] == [4, 5]


def test_an_earlier_run_of_the_cell_without_the_magic_gets_no_edit():
    helper = "def energy(v):\n    return np.sum(v.numpy() ** 2)"
    cell = "with tf.GradientTape() as tape:\n    loss = tf.constant(energy(w))\ntape.gradient(loss, w)"
    (finding,) = findings_of(SETUP, helper, cell + "\nprint(loss)", MAGIC + cell)
    assert [each.cell for each in finding.edits] == [2, 4]


def test_tensorflow_keeps_the_name_that_it_was_given():
    setup = SETUP.replace("as tf", "as flow").replace("tf.", "flow.")
    cell = (
        MAGIC + "with flow.GradientTape() as t:\n    loss = flow.reduce_sum(np.exp(w))\nt.gradient(loss, w)"
    )
    (finding,) = findings_of(setup, cell)
    assert finding.edits[0].new == "    loss = flow.reduce_sum(flow.exp(w))"


def test_findings_on_one_line_share_identical_edits():
    cell = (
        MAGIC + "x = tf.ones(2)\n" + BODY.replace("(doubled)", "(doubled * x)").replace(", w)", ", [w, x])")
    )
    first, second = findings_of(SETUP, cell)
    assert first.edits == second.edits
    assert not findings_of(SETUP, applied(cell, first.edits))


def test_an_edit_is_offered_beside_a_fault_that_needs_a_decision():
    cell = MAGIC + "v = tf.Variable(1.5)\n" + BODY.replace("(doubled)", "(doubled) + tf.round(v)")
    findings = findings_of(SETUP, cell.replace(", w)", ", [w, v])"))
    assert [(each.cause, bool(each.edits)) for each in findings] == [
        ("no-gradient-op", False),
        ("outside-tape", True),
    ]
