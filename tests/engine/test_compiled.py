"""Compiled code stays compiled, gives the same bits, and is measured."""

import contextlib
import importlib

import keras
import numpy as np
import pytest
import tensorflow as tf

import tapemagic
from tests.engine.cells import bits, run, verify

X = np.random.default_rng(0).normal(size=(32, 5)).astype("float32")
Y = X[:, :1] * X[:, 1:2]


def new_model(library=keras, *, last=(), optimizer="adam", **options):
    keras.utils.set_random_seed(0)
    layers, start = library.layers, library.initializers.GlorotUniform
    model = library.Sequential(
        [
            library.Input((5,)),
            layers.Dense(8, "tanh", kernel_initializer=start(1)),
            layers.BatchNormalization(),
            *last,
            layers.Dense(1, kernel_initializer=start(2)),
        ]
    )
    model.compile(optimizer, "mse", **options)
    return model


def fit(model):
    model.fit(X, Y, batch_size=8, epochs=2, shuffle=False, verbose=0)
    return bits(model.get_weights())


def norms(report):
    (call,) = report.gradient_calls
    return [source.norm for source in call.sources]


IS_KERAS_3 = hasattr(keras, "ops")
keras_3 = pytest.mark.skipif(not IS_KERAS_3, reason="it uses Keras 3")


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


OPTIONS = {
    "default": {},
    "xla": {"jit_compile": True},
    "several steps": {"steps_per_execution": 3},
    "sgd": {"optimizer": "sgd"},
}


@pytest.mark.parametrize(
    ("kind", "when"),
    [
        ("default", "traced earlier"),
        slow("xla", "new"),
        slow("several steps", "new"),
        slow("default", "new"),
        slow("xla", "traced earlier"),
        slow("several steps", "traced earlier"),
        slow("sgd", "new"),
        slow("sgd", "traced earlier"),
    ],
)
def test_fit_is_identical_before_during_and_after(kind, when):
    def history(check):
        # Under XLA, the dropout of Keras 2 does not repeat its numbers, with or without a check.
        rate = 0.2 if IS_KERAS_3 or kind != "xla" else 0.0
        model = new_model(last=[keras.layers.Dropout(rate, seed=1)], **OPTIONS[kind])
        before = fit(model) if when == "traced earlier" else None
        with check:
            during = fit(model)
        return before, during, fit(model)

    check = tapemagic.check(strict=True)
    assert history(check) == history(contextlib.nullcontext())
    (call,) = check.report.gradient_calls
    assert (call.compiled, call.steps) == (True, 8)
    assert all(source.status == "ok" and source.norm > 0 for source in call.sources)


@pytest.mark.parametrize("xla", [False, True])
def test_a_trend_along_a_compiled_loop_is_the_eager_one(xla):
    w = tf.Variable([[1.5, 1.0], [-1.0, 1.5]])

    def step():
        with tf.GradientTape() as tape:
            state = tf.ones((1, 2))
            for _ in tf.range(30):
                state = state @ w
            loss = tf.reduce_sum(state)
        return tape.gradient(loss, w)

    chains = []
    for function in (step, tf.function(step, jit_compile=xla)):
        with tapemagic.check() as check:
            function()
        (finding,) = check.report.findings
        assert finding.cause == "exploding"
        chains.append(finding.chain)
    assert [point.label for point in chains[1]] == [point.label for point in chains[0]]
    assert [point.norm for point in chains[1]] == pytest.approx([point.norm for point in chains[0]], rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("xla", [False, True])
def test_a_recurrent_model_that_was_fitted_before_is_measured(xla):
    def weights(check):
        cell = keras.layers.LSTM(3, recurrent_dropout=0.2, seed=1)
        model = new_model(last=[keras.layers.Reshape((4, 2)), cell], jit_compile=xla)
        fit(model)
        with check:
            return fit(model)

    check = tapemagic.check(strict=True)
    assert weights(check) == weights(contextlib.nullcontext())
    assert all(norms(check.report))


@pytest.mark.slow
def test_compiled_norms_are_the_eager_ones():
    found = []
    for options in ({"run_eagerly": True}, {}, {"jit_compile": True}):
        with tapemagic.check(strict=True) as check:
            fit(new_model(**options))
        found.append(norms(check.report))
    assert found[1] == pytest.approx(found[0], rel=1e-3)
    assert found[2] == pytest.approx(found[0], rel=1e-3)


def test_the_cached_graph_is_left_as_it_was():
    w = tf.Variable(2.0)

    def step():
        with tf.GradientTape() as tape:
            loss = w * w
        w.assign_sub(0.1 * tape.gradient(loss, w))

    checked, plain = tf.function(step), tf.function(step)
    with tapemagic.check(strict=True):
        checked()
    outlines = [
        [op.type for op in each.get_concrete_function().graph.get_operations()] for each in (checked, plain)
    ]
    assert outlines[0] == outlines[1]
    assert checked.experimental_get_tracing_count() == 1


@pytest.mark.skipif(np.__version__.startswith("1."), reason="Keras itself needs NumPy 2 to save a model")
@pytest.mark.slow
def test_a_model_saves_inside_a_check():
    model = new_model()
    with tapemagic.check(strict=True):
        fit(model)
        model.save("model.keras")
    np.testing.assert_array_equal(keras.saving.load_model("model.keras")(X), model(X))


@pytest.mark.slow
def test_a_model_exports_inside_a_check():
    model = new_model()
    with tapemagic.check(strict=True):
        fit(model)
        model.export("exported")
    exported = tf.saved_model.load("exported")
    np.testing.assert_allclose(exported.serve(X), model(X), atol=1e-6)


def test_a_training_function_is_saved_without_probes(tmp_path):
    module = tf.Module()
    module.w = tf.Variable(2.0)

    @tf.function(input_signature=[])
    def step():
        with tf.GradientTape() as tape:
            loss = module.w * module.w
        return tape.gradient(loss, module.w)

    module.step = step
    with tapemagic.check(strict=True):
        step()
        tf.saved_model.save(module, "saved")
    assert b"tapemagic_" not in (tmp_path / "saved" / "saved_model.pb").read_bytes()
    loaded = tf.saved_model.load("saved")
    with tapemagic.check() as check:
        assert float(loaded.step()) == 4.0
    assert "loaded from a SavedModel" in check.report.unseen[0].reason


@pytest.mark.parametrize("returned", [False, True])
def test_seeded_random_ops_keep_their_stream(returned):
    report = verify(f"""
        import tensorflow as tf
        tf.random.set_seed(0)
        w = tf.Variable([1.0, 2.0])
        @tf.function
        def step():
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(w * tf.random.normal([2]))
            gradient = tape.gradient(loss, w)
            w.assign_sub(gradient)
            return {"gradient" if returned else "loss"}
        step()
        # %% check
        result = [step(), step(), w.numpy()]
    """)
    (call,) = report.gradient_calls
    assert (call.sources[0].status, call.steps) == ("ok", 2)
    assert not report.unseen


def test_the_graph_that_runs_is_diagnosed_when_python_state_has_changed():
    report = verify("""
        import tensorflow as tf
        w, v, rounds = tf.Variable(1.5), tf.Variable(2.5), True
        @tf.function
        def step():
            with tf.GradientTape() as tape:
                hidden = w * 2
                if rounds:
                    hidden = tf.round(hidden)  # cause: no-gradient-op
                loss = hidden * v
            gradients = tape.gradient(loss, [w, v])
            v.assign_sub(gradients[1])
        step()
        rounds = False
        # %% check
        step()
        result = v.numpy()
    """)
    (call,) = report.gradient_calls
    assert [source.status for source in call.sources] == ["none", "unmeasured"]
    assert "Python values" in call.unmeasured_reason
    assert "Python values" in report.unseen[0].reason


def test_a_second_trace_does_not_build_a_model_that_has_taken_the_name():
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.out = keras.layers.Dense(1)

        def call(self, x):
            return self.out(x)

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(net(X))
        return tape.gradient(loss, net.trainable_variables)

    old = net = Net()
    step()
    net = Net()
    with tapemagic.check() as check:
        step()
    assert (net.built, net.out.built, net.out.weights) == (False, False, [])
    assert net(X).shape == old(X).shape
    assert "Python values" in check.report.unseen[0].reason


def test_fit_run_again_after_its_error_shows_the_cut():
    program = """
        import keras, numpy as np, tensorflow as tf
        model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
        model.compile("adam", lambda truth, guess: tf.round(guess) - truth)
        x, y = np.ones((8, 3)), np.ones((8, 1))
        try:
            model.fit(x, y, batch_size=2, verbose=0)
        except ValueError:
            pass
        # %% check
        model.fit(x, y, batch_size=2, verbose=0)
    """
    checked = run(program)
    assert checked.error == run(program, checked=False).error
    assert [(each.cause, each.location.line) for each in checked.report.findings] == [("no-gradient-op", 4)]
    assert checked.error == "ValueError" or "runs nothing in its place" in checked.report.unseen[0].reason


@pytest.fixture
def strategy():
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


@pytest.mark.slow
@pytest.mark.parametrize("traced", [False, True], ids=["new", "traced earlier"])
def test_mirrored_fit_reports_a_cut_once(strategy, traced):
    def weights(check):
        with strategy.scope():
            model = new_model(last=[keras.layers.Lambda(lambda x: tf.round(x))])
        if traced:
            fit(model)
        with check:
            return fit(model)

    check = tapemagic.check()
    with (
        pytest.warns(UserWarning, match="Gradients do not exist") if IS_KERAS_3 else contextlib.nullcontext()
    ):
        assert weights(check) == weights(contextlib.nullcontext())
    (finding,), (call,) = check.report.findings, check.report.gradient_calls
    assert (finding.cause, len(finding.sources), call.steps) == ("no-gradient-op", 4, 8)
    assert [source.status for source in call.sources] == ["none"] * 4 + ["ok"] * 2, call.unmeasured_reason
    assert not check.report.unseen


@pytest.mark.parametrize("wrap", [tf.function, lambda function: function], ids=["compiled", "eager"])
def test_norms_are_those_of_the_first_replica(strategy, wrap):
    with strategy.scope():
        w, v = tf.Variable(1.5), tf.Variable(1.5)

    def step(x):
        with tf.GradientTape() as tape:
            loss = w * x + tf.round(v)
        return tape.gradient(loss, [w, v])[0]

    xs = strategy.experimental_distribute_values_from_function(
        lambda replica: tf.constant([3.0, 4.0][replica.replica_id_in_sync_group])
    )
    with tapemagic.check() as check:
        wrap(lambda: strategy.run(step, [xs]))()
    assert [(each.cause, each.sources) for each in check.report.findings] == [("no-gradient-op", ("v",))]
    assert norms(check.report) == [3.0, None]
    assert check.report.gradient_calls[0].steps == 1


def test_a_loop_that_sums_across_replicas_is_measured(strategy):
    with strategy.scope():
        w = tf.Variable(1.0, aggregation=tf.VariableAggregation.MEAN)

    def step():
        replica = tf.distribute.get_replica_context()
        total = replica.all_reduce("sum", w + tf.cast(replica.replica_id_in_sync_group, tf.float32))
        with tf.GradientTape() as tape:
            loss = w * total
        w.assign_sub(0.1 * tape.gradient(loss, w))

    @tf.function
    def train():
        for _ in tf.range(2):
            strategy.run(step)

    with tapemagic.check(strict=True) as check:
        train()
    assert check.report.gradient_calls[0].sources[0].history == pytest.approx((3.0, 2.4))
    assert w.numpy() == pytest.approx(0.46)


@pytest.mark.parametrize("mode", [slow("eager"), slow("new"), "traced earlier"])
def test_legacy_keras(mode):
    legacy = importlib.import_module("tf_keras") if IS_KERAS_3 else keras

    def weights(check):
        model = new_model(
            legacy, last=[legacy.layers.Lambda(lambda x: tf.round(x))], run_eagerly=mode == "eager"
        )
        if mode == "traced earlier":
            fit(model)
        with check:
            return fit(model)

    check = tapemagic.check()
    assert weights(check) == weights(contextlib.nullcontext())
    (finding,), (call,) = check.report.findings, check.report.gradient_calls
    assert finding.cause == "no-gradient-op"
    assert "tf.round(x)" in finding.location.code
    assert [source.status for source in call.sources] == ["none"] * 4 + ["ok"] * 2
    assert call.sources[0].name.endswith("/kernel")
    assert not check.report.unseen


@keras_3
def test_norms_are_free_of_the_loss_scale():
    w, optimizer = tf.Variable([1.0, 2.0]), keras.optimizers.SGD(loss_scale_factor=1024.0)

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = optimizer.scale_loss(tf.reduce_sum(w * [3.0, 4.0]))
        return tape.gradient(loss, w)

    with tapemagic.check() as check:
        step()
    assert norms(check.report) == [pytest.approx(5.0)]
    assert check.report.gradient_calls[0].loss_history == (11.0,)


def test_xla_on_a_second_device_is_measured():
    with tf.device("CPU:1"):
        w = tf.Variable([3.0, 4.0])

    @tf.function(jit_compile=True)
    def inner():
        with tf.GradientTape() as tape:
            loss = tf.nn.l2_loss(w)
        w.assign_sub(0.5 * tape.gradient(loss, w))

    @tf.function
    def outer():
        with tf.device("CPU:1"):
            inner()

    with tapemagic.check(strict=True) as check:
        outer()
    assert norms(check.report) == [pytest.approx(5.0)]
    assert w.numpy().tolist() == [1.5, 2.0]


@pytest.mark.parametrize("vectorised", [False, True])
@pytest.mark.parametrize("limit", [0.0, 50.0], ids=["full", "empty"])
def test_a_jacobian_is_as_without_the_check(limit, vectorised):
    w = tf.Variable([1.0, 2.0, 3.0])

    @tf.function
    def jacobian():
        with tf.GradientTape() as tape:
            active = tf.boolean_mask(w * w, w > limit)
        return tape.jacobian(active, w, experimental_use_pfor=vectorised)

    def outcome():
        try:
            return bits(jacobian())
        except tf.errors.OpError as error:
            return type(error)

    with tapemagic.check() as check:
        checked = outcome()
    assert checked == outcome()
    assert limit or norms(check.report) == [pytest.approx(56**0.5)]
