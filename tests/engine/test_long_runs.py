"""No step goes unchecked, and what is kept stays bounded."""

import gc

import numpy as np
import pytest
import tensorflow as tf

import tapemagic
from tapemagic.record import provenance


def live_values():
    gc.collect()
    return sum(type(each) is provenance.Value for each in gc.get_objects())


def test_a_cut_on_one_step_of_ten_thousand_is_found():
    w = tf.Variable(1.5)
    with tapemagic.check() as run:
        for step in range(1, 10_001):
            with tf.GradientTape() as tape:
                loss = tf.round(w) if step == 7_777 else tf.square(w)
            tape.gradient(loss, w)
    (finding,), (call,) = run.report.findings, run.report.gradient_calls
    assert (finding.cause, finding.first_step) == ("no-gradient-op", 7_777)
    assert (call.steps, call.sources[0].status, call.sources[0].norm) == (10_000, "none", 3.0)
    assert len(call.history_steps) <= 200
    assert {1, 7_777, 10_000} <= set(call.history_steps)


@pytest.mark.parametrize("mode", ["eager", "function", "loop", "xla"])
@pytest.mark.parametrize("spreads", [False, True])
def test_a_nan_is_dated_and_placed(mode, spreads):
    w = tf.Variable(1.5)
    data = np.ones(6_000, np.float32)
    data[4_999] = -1

    def step(x):
        with tf.GradientTape() as tape:
            root = tf.sqrt(w * x)
            loss = root * 2
        gradient = tape.gradient(loss, w)
        w.assign_sub(1e-6 * gradient if spreads else 0.0)

    def loop(xs):
        for x in xs:
            step(x)

    if mode in ("function", "xla"):
        step = tf.function(step, jit_compile=mode == "xla")
    with tapemagic.check() as run:
        (tf.function(loop) if mode == "loop" else loop)(tf.constant(data))
    (finding,) = run.report.findings
    assert (finding.cause, finding.first_step) == ("non-finite", 5_000)
    assert finding.location.code.strip() == "root = tf.sqrt(w * x)"
    assert run.report.gradient_calls[0].steps == 6_000


def test_the_history_keeps_a_spike():
    w = tf.Variable(1.0)
    with tapemagic.check() as run:
        for step in range(1, 1_001):
            with tf.GradientTape() as tape:
                loss = w * (50.0 if step == 333 else 1.0)
            tape.gradient(loss, w)
    (call,) = run.report.gradient_calls
    assert call.sources[0].history[call.history_steps.index(333)] == 50.0


@pytest.mark.parametrize("trains", [False, True])
def test_old_history_is_dropped(trains, monkeypatch):
    monkeypatch.setattr(provenance, "MEMORY", 200)
    monkeypatch.setattr(provenance, "_SWEEP_EVERY", 100)
    w, state = tf.Variable(0.5), tf.constant(1.0)
    with tapemagic.check():
        before = live_values()
        for _ in range(2_000):
            if trains:
                with tf.GradientTape() as tape:
                    state = tf.tanh(state * w) + 1
                w.assign_sub(1e-6 * tape.gradient(state, w))
            else:
                state = tf.tanh(state * w) + 1
        assert live_values() - before < 1_000


def test_a_chain_far_deeper_than_the_recursion_limit_is_diagnosed():
    w = tf.Variable(1.5)
    with tapemagic.check() as run:
        with tf.GradientTape() as tape:
            total = tf.round(w)
            for _ in range(50_000):
                total = tf.negative(total)
        tape.gradient(total, w)
        del total, tape
    assert [finding.cause for finding in run.report.findings] == ["no-gradient-op"]
