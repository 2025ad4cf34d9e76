"""The source that a check reads is the source that ran."""

import ast
import itertools
import os
import sys
from pathlib import Path

import IPython
import pytest

from tapemagic.source import walk

pytestmark = pytest.mark.portable

ROUNDS = "import tensorflow as tf\n\ndef f(w):\n    return tf.round(w)\n"
LEAVES = """import tensorflow as tf

def f(w):
    # a comment, and a call that is laid out by hand
    h = tf.multiply(w,
                    2.0)

    k = h.numpy()
    return tf.constant(k) * 3
"""
needs_autoreload = pytest.mark.skipif(
    IPython.version_info < (8,) and sys.version_info >= (3, 12), reason="its autoreload does not import there"
)
TIMES = itertools.count(2_000_000_000, 10)


def gradient_of(expression):
    return f"%%tapecheck\nwith tf.GradientTape() as tape:\n    y = {expression}\ngrad = tape.gradient(y, w)"


def alarms(report):
    found = [each for each in report.findings if each.severity != "note"]
    return [(each.cause, each.location.line, each.location.code) for each in found]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def write(text):
        Path("helpers.py").write_text(text)
        os.utime("helpers.py", (next(TIMES),) * 2)

    yield write
    sys.modules.pop("helpers", None)


@pytest.mark.parametrize(
    "setup, reload",
    [
        ("", "reload(helpers)"),
        pytest.param("%load_ext autoreload\n%autoreload 2", "", marks=needs_autoreload),
    ],
)
def test_a_reloaded_module_is_read_again(notebook, write, setup, reload):
    write(ROUNDS)
    notebook.run(f"{setup}\nfrom importlib import reload\nimport helpers").raise_error()
    assert alarms(notebook.check(gradient_of("helpers.f(w)"))) == [
        ("no-gradient-op", 4, "return tf.round(w)")
    ]
    write(LEAVES)
    notebook.run(reload or "pass").raise_error()
    assert alarms(notebook.check(gradient_of("helpers.f(w)"))) == [("left-tensorflow", 8, "k = h.numpy()")]


@needs_autoreload
def test_a_method_is_followed_through_autoreload(notebook, write):
    text = "import tensorflow as tf\n\nclass Net:\n    def f(self, w):\n        return w\n"
    write(text)
    notebook.run("%load_ext autoreload\n%autoreload 2\nimport helpers\nnet = helpers.Net()").raise_error()
    write(text.replace("return w", "\n        return tf.round(w)"))
    [finding] = notebook.check(gradient_of("net.f(w)")).findings
    assert (finding.location.line, finding.location.code) == (6, "return tf.round(w)")


@pytest.mark.parametrize("read_before", [True, False])
def test_an_edit_that_was_not_loaded_is_not_quoted(notebook, write, read_before):
    write(ROUNDS)
    notebook.run("import helpers").raise_error()
    if read_before:
        notebook.check(gradient_of("helpers.f(w)"))
    write(LEAVES)
    [finding] = notebook.check(gradient_of("helpers.f(w)")).findings
    where = finding.location
    assert (where.file, where.line) == (os.path.abspath("helpers.py"), 4)
    assert (where.code, finding.edits) == ("return tf.round(w)" if read_before else "", ())


def test_a_function_that_only_moved_is_shown_where_it_is(notebook, write):
    write(ROUNDS)
    notebook.run("import helpers").raise_error()
    write("# two\n# more\n" + ROUNDS)
    assert alarms(notebook.check(gradient_of("helpers.f(w)"))) == [
        ("no-gradient-op", 6, "return tf.round(w)")
    ]


@pytest.mark.parametrize(
    "cell",
    [
        "undefined_name\nscale = tf.exp(w)",
        "scale = tf.exp(w) + undefined_name",
        "%%time\nundefined_name\nscale = tf.exp(w)",
        "%%capture\nundefined_name\nscale = tf.exp(w)",
        "for _ in range(2):\n    1 / 0\nscale = tf.exp(w)",
        "if False:\n    scale = tf.exp(w)",
        "mode = 'fixed'\nif mode != 'fixed' and w is not None:\n    scale = tf.exp(w)",
        "try:\n    pass\nexcept KeyError:\n    scale = tf.exp(w)",
    ],
)
def test_a_line_that_never_ran_is_not_blamed(notebook, cell):
    notebook.run("scale = tf.constant(2.0)")
    notebook.run(cell)
    assert alarms(notebook.check(gradient_of("w * scale"))) == []


def test_a_cell_that_failed_before_the_extension_is_known(bare_notebook):
    for cell in ["scale = tf.constant(2.0)", "undefined_name\nscale = tf.exp(w)", "%load_ext tapemagic"]:
        bare_notebook.run(cell)
    assert alarms(bare_notebook.check(gradient_of("w * scale"))) == []


def test_a_line_above_the_failure_is_blamed(notebook):
    notebook.run("scale = tf.exp(w)\nundefined_name")
    assert alarms(notebook.check(gradient_of("2.0 * scale"))) == [("outside-tape", 1, "scale = tf.exp(w)")]


def test_cells_are_numbered_rightly_after_a_reset(notebook):
    notebook.run("%reset -f")
    setup = notebook.run("import tensorflow as tf\nw = tf.Variable(1.0)\nscale = tf.exp(w)")
    [finding] = notebook.check(gradient_of("2.0 * scale")).findings
    assert (finding.location.cell, finding.location.line) == (setup.execution_count, 3)


def test_a_long_notebook_is_not_read_through(notebook, monkeypatch):
    notebook.run("import numpy as np\nx0 = np.ones(2, 'float32')")
    for count in range(1, 101):
        notebook.run(f"x{count} = np.tanh(x{count - 1})")
    parsed, parse = set(), ast.parse
    monkeypatch.setattr(
        ast, "parse", lambda text, *rest, **more: parsed.add(text) or parse(text, *rest, **more)
    )
    notebook.check(gradient_of("w * x100"))
    assert 0 < len([text for text in parsed if "np.tanh" in text]) < 20


def test_a_numpy_loop_is_walked_only_on_its_first_turns(notebook, monkeypatch):
    walks, real = [], walk.Walker.walk
    monkeypatch.setattr(walk.Walker, "walk", lambda *given: walks.append(real(*given)))
    report = notebook.check("""%%tapecheck
import numpy as np
for turn in range(50):
    with tf.GradientTape() as tape:
        h = w * 2.0
        y = tf.constant(np.sort(h) + (w + 1.0).numpy())
    tape.gradient(y, w)
""")
    assert {(each.cause, each.location.line) for each in report.findings} == {("left-tensorflow", 6)}
    assert len(walks) < 10
