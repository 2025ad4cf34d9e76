"""Late in a run, compiled steps are kept in stretches. That must change no report and no value."""

import contextlib
import gc
import math
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf

import tapemagic
from tapemagic.record import measure
from tapemagic.record.compiled import stretches
from tapemagic.record.compiled.side_copy.meter import Meter
from tapemagic.record.state import State

STEPS = 315


@pytest.fixture
def replays(monkeypatch):
    """For each stretch that was gone through, whether it ended as the real runs did."""
    seen, real = [], stretches.Stretch.replay

    def replay(stretch):
        found = real(stretch)
        seen.append(found is not None)
        return found

    monkeypatch.setattr(stretches.Stretch, "replay", replay)
    return seen


@pytest.fixture(params=["host", "device"])
def anywhere(request, monkeypatch):
    """The second CPU stands in for a device."""
    if request.param == "device":
        monkeypatch.setattr(measure, "HOST", "CPU:0")
    with tf.device("CPU:1") if request.param == "device" else contextlib.nullcontext():
        yield


def slow(*values):
    return [pytest.param(each, marks=pytest.mark.slow) for each in values]


def batches(bad=None):
    data = np.linspace(1, 2, STEPS, dtype=np.float32)
    if bad:
        data[bad - 1] = -1
    return tf.unstack(data)


def root_step(w, returns_loss=False, also=lambda: None, **options):
    @tf.function(**options)
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.sqrt(w * x)
        w.assign_sub(1e-3 * tape.gradient(loss, w))
        also()
        return loss if returns_loss else None

    return step


def checked(step, data, between=lambda _: None):
    with tapemagic.check(quiet=True) as run:
        for number, x in enumerate(data, 1):
            step(x)
            between(number)
    return run.report


def told(report):
    (call,) = report.gradient_calls
    findings = [(each.cause, each.first_step, each.message, each.location.code) for each in report.findings]
    histories = [each.history for each in call.sources]
    return repr((findings, report.unseen, call.steps, call.history_steps, histories))


def dated(report):
    return [(each.cause, each.first_step) for each in report.findings]


@pytest.mark.portable
@pytest.mark.usefixtures("anywhere")
@pytest.mark.parametrize("returns_loss", [False, True])
@pytest.mark.parametrize("bad", [None, 261, *slow(257, 264, 287, 288, STEPS - 1, STEPS)])
def test_the_report_is_that_of_watching_each_step(monkeypatch, replays, bad, returns_loss):
    def outcome():
        w = tf.Variable(1.5)
        report = checked(root_step(w, returns_loss), batches(bad))
        assert dated(report) == ([("non-finite", bad)] if bad else [])
        return told(report), w.numpy().tobytes()

    in_stretches = outcome()
    assert replays and all(replays)
    monkeypatch.setattr(stretches, "FIRST_RUN", math.inf)
    assert outcome() == in_stretches


def test_a_nan_under_xla_is_dated(replays):
    report = checked(root_step(tf.Variable(1.5), jit_compile=True), batches(300))
    assert (dated(report), set(replays)) == ([("non-finite", 300)], {True})


@pytest.mark.parametrize("optimizer", slow("adam", "adamw"))
def test_fit_keeps_its_values_and_dates_a_bad_batch(replays, optimizer):
    def fit(x):
        keras.utils.set_random_seed(0)
        layers = [keras.layers.Lambda(tf.sqrt), keras.layers.Dense(8), keras.layers.Dropout(0.2)]
        model = keras.Sequential([keras.Input((1,)), *layers, keras.layers.Dense(1)])
        model.compile(optimizer, "mse")
        history = model.fit(x, 3 * x, batch_size=1, shuffle=False, verbose=0).history
        return history, [each.numpy().tobytes() for each in (*model.variables, *model.optimizer.variables)]

    x = np.ones((STEPS, 1), np.float32)
    plain = fit(x)
    with tapemagic.check(quiet=True):
        assert fit(x) == plain
    x[299] = -1
    with tapemagic.check(quiet=True) as run:
        fit(x)
    assert (dated(run.report), set(replays)) == ([("non-finite", 300)], {True})


def by_op(w):
    return lambda: w.assign_add(1.0)


def by_function(w):
    return tf.function(by_op(w))


def by_optimizer(w):
    optimizer, push = keras.optimizers.SGD(1.0), tf.constant(-1.0)
    return lambda: optimizer.apply_gradients([(push, w)])


@pytest.mark.parametrize("writer", [by_op, by_function, by_optimizer])
def test_a_write_between_two_steps_ends_the_stretch(replays, writer):
    w = tf.Variable(1.5)
    write = writer(w)
    report = checked(root_step(w), batches(303), lambda number: (number < 99 or number == 301) and write())
    assert ("non-finite", 303) in dated(report)
    assert set(replays) == {True}


def test_a_nan_is_found_though_the_weights_are_put_back_soon_after():
    w = tf.Variable(1.5)
    report = checked(root_step(w), batches(299), lambda number: number == 301 and w.assign(1.5))
    assert dated(report) == [("non-finite", 299)]


@pytest.mark.parametrize("first_run", [stretches.FIRST_RUN, math.inf])
def test_a_nan_that_another_update_writes_is_dated(monkeypatch, first_run):
    monkeypatch.setattr(stretches, "FIRST_RUN", first_run)
    w = tf.Variable(1.5)
    shifts = {1: 0.0, 2: 0.0, 301: math.nan}  # the third write of a line is not sampled
    report = checked(root_step(w), batches(), lambda at: at in shifts and w.assign_add(shifts[at]))
    (finding,) = report.findings
    assert finding.first_step == 301
    assert finding.why == (
        "every gradient up to this update was finite, "
        "and the writes of that step were not measured one by one"
    )
    assert finding.label == "2 places write to it, and one of them leaves NaN or Inf"


def test_a_nan_that_the_next_step_overwrites_is_found(replays):
    w, scale = tf.Variable(1.5), tf.Variable(1.0, trainable=False)

    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            loss = w * scale
        gradient = tape.gradient(loss, w)
        w.assign_sub(tf.where(tf.math.is_finite(gradient), 1e-3 * gradient, 0.0))
        scale.assign(tf.sqrt(x))

    assert (dated(checked(step, batches(299))), replays) == ([("non-finite", 300)], [])


@pytest.mark.parametrize("kind", ["python", "print", "random"])
def test_a_function_with_other_effects_never_runs_again(replays, capfd, kind):
    calls, noise = [], tf.Variable(0.0)
    also = {
        "python": lambda: tf.numpy_function(lambda: calls.append(1), [], [], stateful=False),
        "print": lambda: tf.print("stepped"),
        "random": lambda: noise.assign_add(tf.random.normal(())),
    }[kind]
    report = checked(root_step(tf.Variable(1.5), also=also), batches(299))
    assert (dated(report), replays) == ([("non-finite", 299)], [])
    assert capfd.readouterr().err.count("stepped") == (STEPS if kind == "print" else 0)


@pytest.mark.usefixtures("anywhere")
@pytest.mark.parametrize("value", [-1.0, 9.0])
def test_a_replay_that_missed_a_write_is_not_believed(replays, value):
    w = tf.Variable(1.5)

    def write_unseen(number):
        if number == STEPS - 2:
            with State.current.muted():
                w.assign(value)

    report = checked(root_step(w), batches(), write_unseen)
    (call,) = report.gradient_calls
    assert (replays, call.steps) == ([False], STEPS)
    assert ["not measured" in each.why for each in report.findings] == [True] * (value < 0)
    assert call.sources[0].norm == call.sources[0].history[call.history_steps.index(288)]
    assert bool(report.unseen) == (value < 0)


def test_a_step_that_raises_leaves_the_steps_before_it_counted(replays):
    table = tf.Variable([1.0, 2.0])

    @tf.function
    def step(row):
        with tf.GradientTape() as tape:
            loss = tf.square(tf.gather(table * 1.0, row))
        table.assign_sub(1e-3 * tape.gradient(loss, table))

    with pytest.raises(tf.errors.InvalidArgumentError), tapemagic.check(quiet=True) as run:
        for row in [0] * 300 + [7]:
            step(tf.constant(row))
    assert (run.report.gradient_calls[0].steps, replays) == (300, [True])


@pytest.mark.parametrize(("every", "most"), [(None, 75), (1, 320)], ids=["alone", "beside a writer"])
def test_how_often_the_variables_are_copied(monkeypatch, every, most):
    w, rate, copies, real = tf.Variable(1.5), tf.Variable(0.0), [], Meter.start

    def between(number):
        if number == 512:
            monkeypatch.setattr(Meter, "start", lambda *given: copies.append(1) or real(*given))
        if every:
            rate.assign(1.0)

    checked(root_step(w), [tf.constant(1.0)] * (512 + 300), between)
    assert len(copies) <= most


def test_a_dropped_function_goes_when_the_next_one_trains():
    with tapemagic.check(quiet=True) as run:
        step, data = root_step(tf.Variable(1.5)), batches()
        for x in data:
            step(x)
        alive = [weakref.ref(step.get_concrete_function(x).graph), weakref.ref(data[-2])]
        del step, data
        root_step(tf.Variable(1.5))(x)
        gc.collect()
        assert [each() for each in alive] == [None, None]
    assert sum(each.steps for each in run.report.gradient_calls) == STEPS + 1
