"""An edit of NumPy code keeps the values, or is not offered."""

import contextlib
import importlib.util
import pkgutil
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import tapemagic
from tapemagic.fixes.arrays import equals
from tests.edits.drafts import applied
from tests.edits.mending import faults
from tests.engine.programs import compiled

HAS_SCIPY = importlib.util.find_spec("scipy") is not None
PROGRAM = f"""\
import math, statistics, numpy, numpy as np, tensorflow as tf{", scipy.special" * HAS_SCIPY}
r = np.random.default_rng(0)
w = tf.Variable(r.uniform(0.1, 0.45, {{shape}}).astype("float32"))
m, v, y, dims = r.normal(size=(3, 3)), np.linspace(1, 2, 3), np.array([0, 2, 2]), (2, 3)
hidden = eval("m")
with tf.GradientTape() as tape:
    a = (w * 2).numpy()
    {{code}}
    result = tf.convert_to_tensor(b)
    loss = tf.reduce_sum(tf.square(result))
gradient = tape.gradient(loss, w)
"""


def program(shape, code):
    """A `;` ends a line."""
    lines = code.split("; ") if "b = " in code else [f"b = {code}"]
    return PROGRAM.format(shape=shape, code="\n    ".join(lines))


def run(text):
    names = {}
    exec(compiled(text), names)
    return names


def gets_a_right_edit(text):
    """False if it gets none. Fails if the edit changes the result, raises or gives no gradient."""
    with tapemagic.check(quiet=True) as check:
        before = run(text)
    (finding,) = faults(check.report)
    if not finding.edits:
        return False
    after = run(edited := applied(text, finding.edits))
    old, new = before["result"], after["result"]
    assert (new.shape, new.dtype) == (old.shape, old.dtype), edited
    np.testing.assert_allclose(new, old, rtol=1e-4, atol=1e-5, err_msg=edited)
    assert after["gradient"] is not None, edited
    return True


MENDED = [
    ((3, 3), "np.dot(a, np.ones((2, 3, 3)) * v)"),
    ((3, 1), "np.outer(a, a)"),
    ((2, 3, 4), "np.concatenate(a)"),
    ((3, 3), "a[np.arange(2, -1, -1), y]"),
    ((3, 3), "a[np.arange(len(y)), y]"),
    ((3, 3), "a[..., [0, 1]] * a[y][:, :2]"),
    ((3,), "a.clip(min=0.5)"),
    ((6,), "a.reshape(dims)"),
    ((2, 3), "a.reshape(-1)"),
    ((2, 3), "a.reshape(a.shape[::-1]).T"),
    ((2, 3, 4), "a.transpose(1, 0, 2).flatten()"),
    ((3,), "1 / np.log2(a + 1)"),
    ((3,), "np.float64(2) * y ** a / v"),
    ((3,), "m.dot(a) + m @ a"),
    ((3,), "a @ hidden"),
    ((3,), "np.sum([each.mean() for each in (v, a)])"),
    ((3,), "tf.numpy_function(lambda z, at: z[at] * 2, [w, y], tf.float32)"),
    ((3, 3), "sum(row * row for row in a)"),
    ((3,), "max(0, a[0].item()) + min(a)"),
    ((3,), "first, *rest = a; b = first * np.sum(rest)"),
    ((3,), "a -= a.mean(); a /= a.std(); b = a"),
    ((3, 3), "b = np.zeros(3); for row in a: b = np.tanh(m @ b + row)"),
    ((3,), "rows = []; for i in range(3): rows.append(a * i); b = np.array(rows) @ v"),
    ((3,), "np.where((a > 0.3) & (a < 0.6), 1, a)"),
    ((3,), "a * (a > 0.3).astype(np.float32)"),
    ((3,), "np.diff(a + r.normal(size=3))"),
    ((3,), "np.array(a.tolist() + [1.0])"),
    ((600, 784), "a.reshape(-1, 28, 28).mean(axis=(1, 2))"),
    ((2000, 1000), "a[:, 500:].mean(1)"),
]
REFUSED = [
    ((6,), "a.reshape(2, 3, order='F')"),
    ((3, 3), "a.std(ddof=1)"),
    ((3, 3), "np.linalg.norm(a, 2)"),
    ((3, 3, 3), "np.trace(a)"),
    ((3, 3), "np.sort(a, axis=None)"),
    ((3, 3), "a[[0, -1]]"),
    ((3, 3), "a[np.triu_indices(3)]"),
    ((3,), "np.array(list(a) + v)"),
    ((3,), "np.asarray(np.matrix(m) * a[:, None])"),
    ((3,), "b = np.zeros((3, 3)); for i in range(3): b[i] = a[i]"),
    ((3,), "def double(z): z *= 2; double(a); b = a"),
    ((3, 3), "a.dot(hidden)"),  # it may be a number
    ((3,), "a // 0.3 + a"),
    ((3,), "a.astype(int) + a"),
    ((3,), "a.astype(np.float16)"),
    ((3,), "a + np.zeros(3, a.dtype)"),
    ((3,), "b = a; a += 1"),
    ((3, 3), "row = a[0]; row *= 2; b = a"),
    ((3, 3), "b = a; for row in a: row /= row.sum()"),
]


@pytest.mark.portable
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("shape", "code"), MENDED + REFUSED, ids=[code for _, code in MENDED + REFUSED])
def test_awkward_code_gets_a_right_edit_or_none(shape, code):
    assert gets_a_right_edit(program(shape, code)) == ((shape, code) in MENDED)


# For each parameter of the table, what to pass. None leaves it out, and the first makes the plainest call.
OPERANDS = ["a", "0.5", "v", "y", "m"]
ARGUMENTS = {
    **dict.fromkeys(("y", "b"), OPERANDS),
    **dict.fromkeys(("c", "d"), (None,)),
    "condition": ["a > 0.5", "y"],
    "equation": ["'ij,jk'", "'...i,...i'", "'ii,i->i'"],
    "low": ["0.3", "None", "v / 4"],
    "high": ["0.6", "None", "1"],
    "axis": ["0", None, "-1", "1", "None", "(0, 1)"],
    "keepdims": [None, "True"],
    "shape": ["-1", "(1, -1)", "a.shape[::-1]"],
    "perm": [None, "(1, 0)", "(2, 0, 1)"],
    "dtype": [None, "float", "int", "'float16'"],
    "ord": [None, "1", "2", "np.inf", "'fro'"],
    "n": [None, "2"],
    "full_matrices": [None, "False"],
    "compute_uv": ["False"],
}
KEYWORDS = {"perm": "axes"} | {
    each: each for each in ("axis", "keepdims", "dtype", "ord", "n", "full_matrices", "compute_uv")
}
SHAPES = [(3, 3), (3,), (), (3, 1), (2, 3), (3, 3, 3), (2, 3, 3)]
NEED_ANOTHER_OPERAND = {
    "arccosh": "a + 1",
    "cholesky": "a + 3 * np.eye(3)",
    "squeeze": "a[None]",
    **dict.fromkeys(("stack", "vstack", "hstack"), "[a, a * 2]"),
}


def entries():
    """Those that this Python has, and these versions of NumPy and SciPy."""
    for name in equals.BY_FULL_NAME:
        with contextlib.suppress(ImportError, AttributeError):
            pkgutil.resolve_name(name)
            yield name


@st.composite
def calls(draw, full_name):
    module, name = full_name.partition(".")[0], full_name.rpartition(".")[2]
    own = {"math": "a.ravel()[0]", "statistics": "a.ravel().tolist()"}.get(module, "a")
    own, arguments = NEED_ANOTHER_OPERAND.get(name, own), []
    for parameter in (each.partition("=")[0] for each in equals.BY_FULL_NAME[full_name].parameters):
        options = ["0.5"] if (module, parameter) == ("math", "y") else ARGUMENTS.get(parameter, [own])
        if value := draw(st.sampled_from(options)):
            arguments.append(f"{KEYWORDS[parameter]}={value}" if parameter in KEYWORDS else value)
    is_method = module == "numpy" and own == "a" and hasattr(np.ndarray, name) and draw(st.booleans())
    callee = f"{arguments.pop(0)}.{name}" if is_method else full_name
    return program(draw(st.sampled_from(SHAPES)), f"{callee}({', '.join(arguments)})")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("examples", [3, pytest.param(25, marks=pytest.mark.slow)])
@pytest.mark.parametrize("full_name", list(entries()))
def test_each_entry_of_the_table_keeps_the_values(full_name, examples):
    offered = []

    @settings(max_examples=examples, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
    @given(calls(full_name))
    def compare(text):
        try:
            is_valid = np.isfinite(run(text)["loss"])
        except Exception:  # NumPy does not take these arguments
            is_valid = False
        if is_valid:
            offered.append(gets_a_right_edit(text))

    compare()
    assert any(offered)


def test_the_trial_runs_none_of_the_users_code_and_draws_nothing(capfd):
    code = "b = (a + np.random.rand(3) + r.normal(size=3) + noted(m)[0] + thing.scale)[[0, -1]]"
    text = (
        "log = []\ndef noted(x):\n    log.append(x)\n    return x\n"
        "class Thing:\n    scale = property(lambda self: noted(2.0))\nthing = Thing()\n"
    ) + program((3,), code)
    run(text)
    capfd.readouterr()
    with tapemagic.check(quiet=True) as check:
        names = run(text)
        states = np.random.get_state()[1:3], random.getstate(), names["r"].bit_generator.state
    assert faults(check.report) and len(names["log"]) == 2
    np.testing.assert_equal(
        (np.random.get_state()[1:3], random.getstate(), names["r"].bit_generator.state), states
    )
    assert capfd.readouterr() == ("", "")


def test_the_trial_is_hidden_from_an_open_tape_and_an_outer_check():
    with tapemagic.check(quiet=True) as outer, tf.GradientTape(), tapemagic.check(quiet=True) as inner:
        run(program((3,), "np.exp(a) @ m"))
    assert faults(inner.report)[0].edits
    assert len(outer.report.gradient_calls) == 1 and not outer.report.unseen


def test_the_edits_do_not_import_tensorflow_by_themselves():
    code = "import sys, tapemagic.fixes.arrays; assert 'tensorflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])
