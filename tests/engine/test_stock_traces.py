"""A stock Keras step is traced a second time only once, and later checks say what a new trace would."""

import gc
import importlib
import weakref
from unittest import mock

import keras
import pytest

import tapemagic
from tapemagic.record.compiled import stock_traces
from tapemagic.record.internals import graphs
from tests.engine.cells import verify
from tests.engine.test_compiled import X, Y, fit, keras_3, new_model, slow


@pytest.fixture
def traces(monkeypatch):
    """A wrapper in this file would be the user's code."""
    monkeypatch.setattr(graphs, "trace_again", mock.Mock(wraps=graphs.trace_again))
    return graphs.trace_again


def checked(train, model, **options):
    with tapemagic.check(**options) as check:
        train(model)
    return check.report


def on_batch(model):
    for _ in range(3):
        model.train_on_batch(X, Y)


def dead_model(**options):
    dead = keras.layers.Dense(4, "relu", bias_initializer=keras.initializers.Constant(-50.0), name="dead")
    return new_model(last=[dead], **options)


def recurrent_model(**options):
    cell = keras.layers.SimpleRNN(3, kernel_constraint=keras.constraints.MaxNorm(0.5))
    return new_model(last=[keras.layers.Reshape((4, 2)), cell], **options)


def idle_legacy_model():
    legacy = importlib.import_module("tf_keras")
    return new_model(legacy, optimizer=legacy.optimizers.SGD(0.0))


CAUSES = {dead_model: ["zero-gradient"], recurrent_model: [], idle_legacy_model: ["not-updated"]}


@keras_3
@pytest.mark.parametrize(
    ("make", "train", "options"),
    [
        (dead_model, fit, {}),
        slow(dead_model, on_batch, {"jit_compile": True}),
        slow(dead_model, fit, {"steps_per_execution": 3}),
        slow(recurrent_model, fit, {}),
        slow(idle_legacy_model, fit, {}),
    ],
)
def test_a_later_check_needs_no_trace_and_reports_the_same_at_its_own_line(traces, make, train, options):
    model = make(**options)
    train(model)
    variables = [*model.variables, *model.optimizer.variables]
    start = [each.numpy() for each in variables]

    def from_another_line():
        for variable, value in zip(variables, start, strict=True):
            variable.assign(value)
        return checked(train, model)

    with tapemagic.check():
        if train is fit:
            model.fit(X, Y, batch_size=8, verbose=0)
        else:
            model.train_on_batch(X, Y)
    traces.reset_mock()
    recalled = from_another_line()
    assert not traces.called
    stock_traces._kept.clear()
    fresh = from_another_line()
    assert traces.called
    assert not recalled.unseen
    assert (recalled.findings, recalled.gradient_calls) == (fresh.findings, fresh.gradient_calls)
    assert [each.cause for each in recalled.findings] == CAUSES[make]


@pytest.mark.parametrize(
    "layer",
    [
        lambda: keras.layers.Lambda(lambda x: 2 * x),
        lambda: keras.layers.Dense(2, kernel_regularizer="l2"),
    ],
    ids=["the user's code", "something to report"],
)
def test_other_steps_are_traced_in_each_check(traces, layer):
    model = new_model(last=[layer()], optimizer="sgd")
    on_batch(model)
    for _ in range(2):
        traces.reset_mock()
        checked(on_batch, model, strict=True)
        assert traces.called


@keras_3
def test_a_replay_traces_again(traces):
    model = new_model(optimizer="sgd")
    on_batch(model)
    checked(on_batch, model)
    traces.reset_mock()
    checked(on_batch, model, verify=True, strict=True)
    assert traces.called


@keras_3
def test_a_layer_that_is_frozen_after_a_check_makes_the_step_stale():
    report = verify("""\
        # %%
        import keras, numpy as np, tapemagic
        x = np.random.default_rng(0).normal(size=(8, 3)).astype("float32")
        model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        model.train_on_batch(x, x[:, :1])
        with tapemagic.check(strict=True):
            model.train_on_batch(x, x[:, :1])
        model.layers[0].trainable = False
        # %%
        model.train_on_batch(x, x[:, :1])  # cause: stale-trace
    """)
    assert [each.cause for each in report.findings] == ["stale-trace"]
    assert not report.gradient_calls[0].also_watched  # the step that runs does ask for their gradients


@keras_3
def test_what_is_kept_goes_with_the_model():
    stock_traces._kept.clear()
    model = new_model(optimizer="sgd")
    on_batch(model)
    checked(on_batch, model)
    assert len(stock_traces._kept) == 1
    alive = [weakref.ref(each) for each in (model, model.optimizer, model.weights[0].value.handle)]
    del model
    while gc.collect():
        pass
    assert [each() for each in alive] == [None] * 3
    assert not stock_traces._kept
