"""What must run again after a fix: all that the checked cell needs, and nothing that only loses work."""

from contextlib import contextmanager

import pytest

import tapemagic
from tapemagic.hosts.ipython.workspace import workspace_of
from tests.edits.drafts import applied
from tests.edits.mending import faults
from tests.engine.cells import fresh_shell

SETUP = """\
import keras, numpy as np, tensorflow as tf
from tests.browser.by_hand import fix
w, x = tf.Variable([1.0, 2.0]), tf.ones([2, 2])"""
HELPER = "def squash(v):\n    return v * 2"
NET = """\
class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = keras.layers.Dense(1)
    def call(self, v):
        return squash(self.dense(v))"""
TRAIN = "opt.apply_gradients([(tf.ones_like(v), v) for v in model.trainable_variables])"
IN_HELPER, IN_NET = (2, 2, "    return v * 3"), (3, 6, "        return self.dense(v)")


@contextmanager
def notebook():
    """Gives what runs a cell. A cell that is given as (id, text) may run more than once."""
    with fresh_shell() as shell:
        shell.run_line_magic("load_ext", "tapemagic")

        def run(*cells):
            for cell in cells:
                name, text = cell if isinstance(cell, tuple) else (f"id {shell.execution_count}", cell)
                shell.run_cell(text, store_history=True, cell_id=name).raise_error()
            return shell

        yield run


def planned(*cells, edit=IN_HELPER):
    """The finding of a made-up edit. `SETUP` is cell 1, and the last cell stands for the checked one."""
    with notebook() as run:
        return run(SETUP, *cells[:-1], ("checked", f"{cells[-1]}\nfound = fix({edit!r})")).user_ns["found"]


def steps(finding):
    return [(each.cell, *each.definitions, each.harmless) for each in finding.rerun_steps]


def test_a_helper_runs_without_the_rest_of_its_cell():
    found = planned(f"{HELPER}\nx = x / 255\nruns = []", "runs.append(squash(x))")
    assert steps(found) == [(2, "squash", True)]
    assert found.afterwards == "run only the definition of `squash` in cell 2 again before this one"


def test_a_model_that_calls_the_helper_eagerly_is_kept():
    found = planned(HELPER, NET, "model = Net()", "model(x)", "model(x)")
    assert (steps(found), found.afterwards) == ([(2, True)], "run cell 2 again before this one")


@pytest.mark.parametrize(
    "step",
    [
        "@tf.function\ndef step(v):\n    return outer(v)",
        "step = tf.function(outer, input_signature=[tf.TensorSpec([2, 2])])",
        "def step(v, f=squash):\n    return f(v)",
    ],
)
def test_a_function_that_has_captured_the_helper_is_defined_again(step):
    found = planned(HELPER, "def outer(v):\n    return squash(v)", f"runs = []\n{step}", "step(x)")
    assert steps(found) == [(2, True), (4, "step", True)]


@pytest.mark.parametrize(
    ("header", "rest"),
    [
        ("def squash(v, seen=[]):", "n = 1"),
        ("def squash(v, k=tf.Variable(1.0)):", "n = 1"),
        ("def squash(v, k=float(1)):", "n = 1"),
        ("def squash(v):", "kept, squash = 1, (lambda v: v)"),
        ("def squash(v):", "squash.results = [1]"),
    ],
)
def test_a_definition_that_runs_code_or_holds_state_is_not_harmless(header, rest):
    assert not planned(f"{header}\n    return v * 2\n{rest}", "squash(x)").rerun_steps[0].harmless


def test_a_decorator_of_the_users_is_not_harmless():
    cell = f"def function(f):\n    return f\n@function\n{HELPER}"
    assert steps(planned(cell, "squash(x)", edit=(2, 5, "    return v"))) == [(2, "squash", False)]


def test_a_model_that_fit_has_compiled_is_compiled_again_and_keeps_its_weights():
    cells = HELPER, NET, "model = Net()", "model.compile('sgd', 'mse')"
    fit = "model.fit(x, x[:, :1], verbose=0)"
    assert steps(planned(*cells, fit)) == [(2, True), (5, False)]
    assert steps(planned(*cells[:-1], f"{cells[-1]}\n{fit}")) == [(2, True)]


@pytest.mark.parametrize("optimizer_first", [False, True])
def test_an_optimizer_follows_the_model_that_it_was_built_for(optimizer_first):
    made = ["model = Net()", "opt = keras.optimizers.Adam()"][:: -1 if optimizer_first else 1]
    other = "side = keras.optimizers.Adam()\nside.build([w])"
    found = planned(HELPER, NET, *made, other, f"model(x)\n{TRAIN}\nside.iterations", edit=IN_NET)
    assert steps(found) == [(3, True), (4, False), (5, False)]
    assert found.afterwards.startswith(
        "run cells 3, 4 and 5 again before this one, skipping any that is below it; "
    )
    assert "replaces `model` (the weights of `model` start anew, untrained" in found.afterwards


def test_cells_that_only_look_at_the_model_or_save_it_do_not_run(tmp_path):
    save = f"model.save_weights('{tmp_path}/best.weights.h5')"
    cells = "model = Net()\nmodel(x)", save, "shown = model(x)", "spare = Net()", "model.trainable = False"
    assert planned(HELPER, NET, *cells, "model(x)", edit=IN_NET).reruns == (3, 4, 8)


def test_a_cell_says_what_it_changes_again_and_that_it_writes_files(tmp_path):
    cell = f"x = x / 255\nruns = []\nmodel = Net()\nnp.save('{tmp_path}/x', x)"
    assert planned(HELPER, NET, cell, "model(x)", edit=IN_NET).rerun_steps[1].effect == (
        "replaces `runs` and `model` (the weights of `model` start anew, untrained unless they are loaded), "
        "and changes `x` again, and writes files again"
    )


@pytest.mark.parametrize("new", ["", "model.add(keras.layers.Activation('relu'))"])
def test_a_layer_that_was_added_goes_only_with_its_model(new):
    cells = "model = keras.Sequential([keras.layers.Dense(2)])", "n = 1\nmodel.add(keras.layers.Softmax())"
    assert planned(*cells, "model(x)", edit=(3, 2, new)).reruns == ((2, 3) if new else (2,))


def test_a_variable_that_the_fault_replaced_is_made_again():
    cells = "v = tf.Variable(1.0)", "runs = []", "for _ in range(2):\n    runs.append(1)\n    v = v - 1"
    assert planned(*cells, edit=(4, 3, "    v.assign_sub(1)")).reruns == (2,)
    assert planned(*cells, edit=(4, 3, "    v = v - 2")).reruns == ()


@pytest.mark.parametrize(("value", "reruns"), [("np.nan", (2, 3)), ("2.0", (2,))])
def test_weights_are_made_again_only_if_the_fault_left_them_nan(value, reruns):
    checked = f"v.assign(squash({value}))\nfound = fix({IN_HELPER}, cause='non-finite')"
    with notebook() as run:
        assert run(SETUP, HELPER, "v = tf.Variable(1.0)", checked).user_ns["found"].reruns == reruns


def test_what_a_later_cell_has_overruled_stays_so():
    cells = f"{HELPER}\ndef other():\n    return 1", "def other():\n    return 2"
    assert steps(planned(*cells, "squash(other())")) == [(2, "squash", True)]
    assert planned("rate = 0.1\nk = 1", "rate = 0.01", "rate * k", edit=(2, 2, "k = 2")).reruns == (2, 3)


def test_a_cell_that_trains_says_so():
    cells = NET, "model = Net()", "model.compile('sgd', 'mse')\nmodel.fit(x, x[:, :1], verbose=0)"
    assert planned(HELPER, *cells, "model(x)", edit=IN_NET).rerun_steps[-1].effect == "changes `model` again"


def test_cells_have_their_present_counts_and_the_checked_one_is_not_among_them():
    model, earlier_run = ("model", "model = Net()"), ("checked", "model(x)\nmodel.trainable = True")
    cells = HELPER, NET, model, earlier_run, ("model", "model = Net()  # again"), "model(x)"
    assert planned(*cells, edit=IN_NET).reruns == (3, 6)


ENERGY = "def energy(v):\n    return np.sum(v.numpy() ** 2)"
CHECK = "%%tapecheck --text\nwith tf.GradientTape() as tape:\n    loss = {}\ntape.gradient(loss, w)"


def test_a_real_finding_names_the_cells_to_run_again():
    layer = "class Scale:\n    def __init__(self):\n        self.k = tf.Variable(2.0)\n"
    layer += "    def __call__(self, v):\n        return self.k * np.exp(v)"
    with notebook() as run:
        run(SETUP, layer, "other = 1", "scale = Scale()", CHECK.format("scale(w * 2)"))
        (finding,) = faults(tapemagic.last_report())
    assert finding.afterwards.startswith("run cells 2 and 4 again")
    assert "untrained" in finding.afterwards
    assert finding.reruns == (2, 4)


def test_an_edit_in_the_checked_cell_needs_nothing_afterwards():
    with notebook() as run:
        run(SETUP, CHECK.format("tf.reduce_sum(np.exp(w))"))
        (finding,) = faults(tapemagic.last_report())
    assert (finding.afterwards, finding.reruns) == (None, ())
    assert (finding.edits[0].above, finding.edits[0].below) == tuple(CHECK.split("\n")[1::2])


def test_a_fix_knows_the_lines_that_it_repeats():
    with notebook() as run:
        run(SETUP, "n = 1\ndoubled = tf.abs(w) * 2", CHECK.format("tf.reduce_sum(doubled)"))
        (finding,) = faults(tapemagic.last_report())
    assert [(each.cell, each.line) for each in finding.repeats] == [(2, 2)]
    assert finding.repeated_names == ("doubled", "w")


@pytest.mark.parametrize("top", ["", "\n\n", "%%time\n", "!true\n"])
def test_definitions_that_ran_alone_keep_their_place_for_the_next_fix(top):
    helpers = "def first(v):\n    return v\ndef second(v):\n    return np.exp(v)"
    cell = f"{top}runs = []\n{helpers}\nruns.append(1)"
    check = ("checked", CHECK.format("tf.reduce_sum(second(first(w)))"))
    with notebook() as run:
        shell = run(SETUP, cell)
        cell = cell.replace("    return v", "    # longer now\n    return np.sin(v)")
        runs = shell.user_ns["runs"]
        workspace_of(shell).redefine(2, cell, ["first"])
        for _ in range(2):
            run(check)
            for finding in faults(tapemagic.last_report())[:1]:
                (step,) = finding.rerun_steps
                assert (step.cell, step.harmless) == (2, True)
                cell = applied(cell, finding.edits)
                workspace_of(shell).redefine(2, cell, step.definitions)
        run(check)
        assert not faults(tapemagic.last_report())
        assert shell.user_ns["runs"] is runs and runs == [1]
    assert "np." not in cell


@pytest.mark.parametrize("text", ["n = 1", "squash = print(1)", "import os as squash; print(1)"])
def test_only_definitions_ever_run_alone(text):
    with notebook() as run, pytest.raises(ValueError, match="no longer defines squash"):
        workspace_of(run(HELPER)).redefine(1, text, ["squash"])
