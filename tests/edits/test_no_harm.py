"""A fix keeps the rest of the program right, or says why there is none."""

import textwrap

import numpy as np
import pytest

import tapemagic
from tests.edits.drafts import applied
from tests.engine.programs import compiled, execute

DATA = """
import keras, numpy as np, tensorflow as tf
keras.utils.set_random_seed(0)
x = np.random.default_rng(0).normal(size=(16, 3)).astype("float32")
y, w = x @ np.float32([1, -2, 0.5]), tf.Variable(tf.ones([3, 1]))
labels = np.float32(y[:, None] > 0)
"""


class Fixing:
    """Checks a script, and runs it again with all of its edits."""

    def __init__(self, text):
        text = DATA + textwrap.dedent(text)
        with tapemagic.check(quiet=True) as check:
            self.before = execute(compiled(text))
        self.findings = [each for each in check.report.findings if each.severity != "note"]
        self.finding = self.findings[0]
        self.text = applied(text, [edit for each in self.findings for edit in each.edits])
        with tapemagic.check(quiet=True) as check:
            self.after = execute(compiled(self.text))
        self.remaining = [each.cause for each in check.report.findings if each.severity != "note"]

    def keeps(self, *names):
        return all(np.allclose(self.before[each], self.after[each], atol=1e-6) for each in names)


@pytest.mark.parametrize(
    ("make", "draw"),
    [
        ("source = tf.random.Generator.from_seed(0)", "source.normal([3, 1])"),
        ("source = np.random.default_rng(0)", "source.normal(size=(3, 1))"),
        ("from numpy.random import rand", "rand(3, 1)"),
        ("source = keras.layers.Dropout(0.5, seed=1)", "source(tf.ones([3, 30]), training=True)"),
        ("source = iter(tf.data.Dataset.range(1, 9, output_type=tf.float32))", "source.get_next()"),
        ("source = iter([1.0, 2.0])", "next(source)"),
        ("source = tf.function(lambda: tf.random.uniform([3, 1]))", "source()"),
        ("def source():\n    return np.random.uniform()", "source()"),
    ],
)
@pytest.mark.parametrize(
    "body",
    [
        "with tf.GradientTape() as tape:\n    h = w * 2\nother = DRAW\nloss = tf.reduce_sum(h * DRAW)\n",
        "h = w * DRAW\nother = DRAW\nwith tf.GradientTape() as tape:\n    loss = tf.reduce_sum(h)\n",
    ],
    ids=["after", "before"],
)
def test_a_move_keeps_the_order_of_draws(make, draw, body):
    fixing = Fixing(f"{make}\n{body.replace('DRAW', draw)}g = tape.gradient(loss, w)\n")
    assert (fixing.finding.safety, fixing.remaining) == ("exact", [])
    assert fixing.keeps("loss", "other"), fixing.text


def test_a_name_that_only_looks_random_does_not_move():
    fixing = Fixing("""
        with tf.GradientTape() as tape:
            h = w * 2
        random_state = 3
        loss = tf.reduce_sum(h)
        g = tape.gradient(loss, w)
    """)
    assert "\nrandom_state = 3" in fixing.text


def test_a_move_does_not_pass_a_write_that_the_text_hides():
    fixing = Fixing("""
        scale = tf.Variable(1.0)
        bump = scale.assign_add
        with tf.GradientTape() as tape:
            h = w * 2
        bump(1.0)
        loss = tf.reduce_sum(h * scale)
        g = tape.gradient(loss, w)
    """)
    assert fixing.finding.no_edit == "weights are updated between the tape and the lines that must move"


def test_a_move_keeps_the_order_of_a_layers_own_writes():
    fixing = Fixing("""
        norm = keras.layers.BatchNormalization(momentum=0.5)
        h = norm(x @ w, training=True)
        held_out = norm(x[:, :1])
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(h * labels)
        g = tape.gradient(loss, w)
    """)
    assert (fixing.remaining, fixing.keeps("loss", "held_out")) == ([], True)


MSE = """
def mse(wanted, got):
    return tf.reduce_mean(tf.square(wanted - got))
def objective(wanted, got):
    return mse(wanted, got)
"""


@pytest.mark.parametrize("helper", ["mse", "objective"])
def test_an_axis_is_added_at_the_call_of_a_helper(helper):
    step = f"with tf.GradientTape() as tape:\n    loss = {helper}(y, x @ w)\ng = tape.gradient(loss, w)\n"
    fixing = Fixing(f"{MSE}{step}perfect = objective(y, y)\n")
    assert f"{helper}(y[:, None], x @ w)" in fixing.text
    assert (fixing.remaining, float(fixing.after["perfect"])) == ([], 0)


def test_a_shared_helper_is_left_alone_where_its_call_cannot_take_the_edit():
    fixing = Fixing("""
        def mse(batch, got):
            return tf.reduce_mean(tf.square(batch["y"] - got))
        with tf.GradientTape() as tape:
            loss = mse({"y": y}, x @ w)
        g = tape.gradient(loss, w)
        perfect = mse({"y": y}, y)
    """)
    assert fixing.finding.no_edit.startswith('`mse` is also used in `perfect = mse({"y": y}, y)`')


def test_a_helper_that_arrays_also_get_keeps_giving_arrays():
    fixing = Fixing("""
        def rmse(a, b):
            return np.sqrt(np.mean((a - b) ** 2))
        scores = {"guess": rmse(y, 0 * y)}
        plain = {name: score.item() for name, score in scores.items()}
        with tf.GradientTape() as tape:
            loss = tf.convert_to_tensor(rmse(labels, x @ w))
        g = tape.gradient(loss, w)
    """)
    assert fixing.finding.no_edit.startswith("`rmse` is also called with NumPy arrays alone")


SIGMOID = """
    def predict(x):
        return tf.sigmoid(x @ w)
    with tf.GradientTape() as tape:
        p = predict(x)
        loss = tf.reduce_mean(LOSS)
    g = tape.gradient(loss, w)
    scores = USE
"""


@pytest.mark.parametrize("use", ["predict(x)", "p"])
def test_probabilities_that_others_use_stay_probabilities(use):
    loss = "tf.nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=p)"
    fixing = Fixing(SIGMOID.replace("LOSS", loss).replace("USE", use))
    assert (fixing.remaining, fixing.finding.caution, fixing.keeps("scores")) == ([], None, True)
    wanted = np.mean(
        np.logaddexp(0, logits := fixing.after["x"].sum(1, keepdims=True)) - fixing.after["labels"] * logits
    )
    assert float(fixing.after["loss"]) == pytest.approx(wanted, rel=1e-4)


def test_a_loss_that_another_model_shares_keeps_its_setting():
    text = """
        bce = keras.losses.BinaryCrossentropy()
        raw, squashed = keras.layers.Dense(1), keras.layers.Dense(1, "sigmoid")
        with tf.GradientTape() as tape:
            loss = bce(labels, raw(x))
        g = tape.gradient(loss, raw.trainable_variables)
        held_out = bce(labels, OTHER(x))
    """
    assert "`bce` is also used" in Fixing(text.replace("OTHER", "squashed")).finding.no_edit
    assert Fixing(text.replace("OTHER", "raw")).remaining == []


def test_an_edit_that_changes_what_the_model_returns_says_so():
    fixing = Fixing("""
        model = keras.Sequential([keras.layers.Dense(4, activation="softmax")])
        with tf.GradientTape() as tape:
            loss = -tf.reduce_mean(tf.nn.log_softmax(model(x))[:, 0])
        g = tape.gradient(loss, model.trainable_variables)
    """)
    assert (fixing.finding.caution, fixing.remaining) == ("the model then returns logits", [])


def test_of_two_softmax_layers_the_first_goes():
    fixing = Fixing("""
        model = keras.Sequential([keras.layers.Dense(4, "softmax"), keras.layers.Softmax()])
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(labels, model(x)))
        g = tape.gradient(loss, model.trainable_variables)
    """)
    assert "[keras.layers.Dense(4), keras.layers.Softmax()]" in fixing.text
    assert (fixing.finding.caution, fixing.remaining) == (None, [])


@pytest.mark.parametrize(("parameter", "argument"), [("weight", "w"), ("", "")])
def test_an_optimizer_becomes_a_global_only_for_one_model(parameter, argument):
    fixing = Fixing(f"""
        def step({parameter}):
            optimizer = keras.optimizers.Adam()
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum({parameter or "w"} ** 2)
            optimizer.apply_gradients(zip(tape.gradient(loss, [{parameter or "w"}]), [{parameter or "w"}]))
        for _ in range(5):
            step({argument})
    """)
    assert fixing.remaining == ["optimizer-rebuilt"] * bool(parameter)
    assert not parameter or fixing.finding.no_edit.startswith("`weight` may stand for another model")


def test_a_finding_with_no_edit_withholds_no_other():
    fixing = Fixing("""
        v = tf.Variable(1.5)
        with tf.GradientTape() as tape:
            rounded = tf.round(v)
            left = tf.reduce_sum(w).numpy()
            loss = rounded + left
        g = tape.gradient(loss, [v, w])
    """)
    offers = {each.cause: (bool(each.edits), bool(each.no_edit)) for each in fixing.findings}
    assert offers == {"no-gradient-op": (False, True), "left-tensorflow": (True, False)}
    assert fixing.remaining == ["no-gradient-op"]


@pytest.mark.parametrize("comment", ["", "  # to NumPy"])
def test_no_name_is_assigned_to_itself(comment):
    fixing = Fixing(f"""
        with tf.GradientTape() as tape:
            z = w * 2
            z = z.numpy(){comment}
            loss = tf.reduce_sum(z)
        g = tape.gradient(loss, w)
    """)
    assert fixing.remaining == []
    assert "z = z" not in fixing.text
    assert comment.strip() in fixing.text
