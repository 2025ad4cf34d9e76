"""What one thread does hides nothing that another does meanwhile."""

import threading

import keras
import pytest
import tensorflow as tf

import tapemagic


def while_paused(first, second):
    """Runs `second` on this thread at the moment that `first`, on another, calls its argument."""
    paused, resumed = threading.Event(), threading.Event()
    thread = threading.Thread(target=first, args=[lambda: (paused.set(), resumed.wait(60))])
    with tapemagic.check(quiet=True) as run:
        thread.start()
        try:
            assert paused.wait(60)
            second()
        finally:
            resumed.set()
            thread.join()
    return run.report


def gradient_of(weight):
    with tf.GradientTape() as tape:
        loss = weight * weight
    return tape.gradient(loss, weight)


@pytest.mark.parametrize("by", ["optimizer", "hand"])
def test_two_threads_train(by):
    other, optimizer = tf.Variable(1.0), keras.optimizers.SGD()

    def slow_step(pause):
        weight = tf.Variable(1.0)

        class Slow(keras.optimizers.SGD):
            def update_step(self, *args, **kwargs):
                pause()
                super().update_step(*args, **kwargs)

        Slow().apply_gradients([(gradient_of(weight), weight)])

    def steps():
        for _ in range(5):
            gradient = gradient_of(other)
            if by == "optimizer":
                optimizer.apply_gradients([(gradient, other)])
            else:
                other.assign_sub(0.01 * gradient)

    report = while_paused(slow_step, steps)
    assert [(call.steps, call.sources[0].updated) for call in report.gradient_calls] == [(1, True), (5, True)]
    assert not report.findings


def test_a_trace_that_raises_is_reported_while_another_thread_traces():
    weight = tf.Variable(1.0)

    @tf.function(autograph=False)
    def broken():
        with tf.GradientTape() as tape:
            loss = tf.round(weight)
        weight.assign_sub(tape.gradient(loss, weight))

    def call_broken():
        with pytest.raises(ValueError):
            broken()

    report = while_paused(lambda pause: tf.function(lambda: pause() and None, autograph=False)(), call_broken)
    assert [each.cause for each in report.findings] == ["no-gradient-op"]
