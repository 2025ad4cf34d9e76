"""Signals get through, threads leave TensorFlow as it was, and no tensor is kept while a check runs."""

import _thread
import contextlib
import functools
import gc
import signal
import sys
import threading
import weakref

import numpy as np
import pytest
import tensorflow as tf

import tapemagic
from tapemagic.record.history.provenance import Provenance
from tapemagic.record.history.values import Tape
from tapemagic.record.tapes import Tapes


def step(w):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.sin(w) * w)
    return tape.gradient(loss, w)


def forgetful(number, frame):
    del number, frame
    raise TimeoutError


def one_shot(*given):
    signal.signal(given[0], signal.SIG_IGN)
    raise TimeoutError


@pytest.mark.parametrize("handler", [forgetful, one_shot, functools.partial(one_shot)])
@pytest.mark.parametrize(("owner", "name"), [(Provenance, "made"), (Tapes, "_begin"), (Tape, "begin_step")])
def test_a_signal_handlers_exception_gets_through(monkeypatch, handler, owner, name):
    w, previous = tf.Variable([1.0, 2.0]), signal.signal(signal.SIGUSR1, handler)
    try:
        with tapemagic.check() as run:
            with monkeypatch.context() as patch, pytest.raises(TimeoutError):
                patch.setattr(owner, name, lambda *_: signal.raise_signal(signal.SIGUSR1))
                step(w)
            step(w)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert not run.report.unseen
    assert run.report.gradient_calls[0].sources[0].status == "ok"


def used_tape():
    with tf.GradientTape() as tape:
        return tape


def used_handle():
    return tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[])


def used_graph():
    return tf.function(lambda x: x * 2.0).get_concrete_function(tf.ones(2)).graph


def signal_at_death(thing, number):
    """The newest callback runs first. It runs no Python, so the signal falls on the next one."""
    return weakref.ref(thing, functools.partial(next, map(_thread.interrupt_main, [number])))


@pytest.fixture
def no_collection_callbacks():
    """Hypothesis leaves one behind, and Python drops a signal that falls on it, checked or not."""
    callbacks = gc.callbacks.copy()
    gc.callbacks.clear()
    yield
    gc.callbacks.extend(callbacks)


@pytest.mark.usefixtures("no_collection_callbacks")
@pytest.mark.parametrize("make", [used_tape, used_handle, used_graph])
@pytest.mark.parametrize(
    ("handler", "error"), [(signal.default_int_handler, KeyboardInterrupt), (forgetful, TimeoutError)]
)
def test_a_signal_is_not_lost_while_the_check_forgets_an_object(make, handler, error):
    previous, hook = signal.signal(signal.SIGUSR1, handler), sys.unraisablehook
    try:
        with tapemagic.check(quiet=True) as run:
            things = [make()]
            gc.collect()
            watcher = signal_at_death(things[0], signal.SIGUSR1)
            with pytest.raises(error):
                things.clear()
                gc.collect()
            step(tf.Variable([1.0, 2.0]))
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert (watcher(), sys.unraisablehook) == (None, hook)
    assert run.report.gradient_calls[0].sources[0].status == "ok"


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_what_the_users_finalizer_raises_is_dropped_as_ever(monkeypatch, error):
    class Careless:
        def __del__(self):
            raise error

    dropped = []
    monkeypatch.setattr(sys, "unraisablehook", lambda lost: dropped.append(lost.exc_type))
    with tapemagic.check(quiet=True):
        Careless()
    assert dropped == [error]


def test_checks_on_threads_restore_tensorflow():
    original, interval, reports = tf.GradientTape.gradient, sys.getswitchinterval(), []

    def trial():
        with tapemagic.check(quiet=True) as run:
            step(tf.Variable([1.0, 2.0]))
        reports.append(run.report)

    sys.setswitchinterval(1e-4)
    try:
        for _ in range(6):
            threads = [threading.Thread(target=trial) for _ in range(4)]
            for each in threads:
                each.start()
            for each in threads:
                each.join()
            assert tf.GradientTape.gradient is original
    finally:
        sys.setswitchinterval(interval)
    assert [bool(each.gradient_calls) and not each.unseen for each in reports] == [True] * 24


@pytest.mark.parametrize("cut", [tf.identity, tf.round])
def test_locals_are_freed_without_a_collection(cut):
    def train():
        data, w = np.ones(3, "float32"), tf.Variable(1.0)
        with tf.GradientTape(persistent=True) as tape:
            loss = cut(w * data * float(w))
        tape.gradient(loss, w)
        return [weakref.ref(each) for each in (data, w, tape, loss)]

    gc.disable()
    try:
        with tapemagic.check():
            assert [each() for each in train()] == [None] * 4
    finally:
        gc.enable()


def nested_tapes():
    w, x = tf.Variable(2.0), tf.constant(3.0)
    with tf.GradientTape(persistent=True) as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            y = tf.custom_gradient(lambda given: (given * 1.0, lambda slope: slope))(w * x) ** 2
        first = inner.gradient(y, w)
    outer.gradient(first, [x, w, tf.constant(1.0)])


def never_asked():
    with tf.GradientTape():
        tf.reduce_sum(tf.Variable([1.0, 2.0])) * 0.5


@pytest.mark.parametrize("program", [nested_tapes, never_asked])
@pytest.mark.parametrize(
    "mode", [contextlib.nullcontext, lambda: tf.Graph().as_default()], ids=["eager", "graph"]
)
def test_a_running_check_keeps_no_tensor_of_finished_code(program, mode):
    def left_behind():
        gc.collect()
        gc.freeze()
        with mode():
            program()
        while gc.collect():
            pass
        return sum(issubclass(type(each), tf.Tensor | tf.Variable) for each in gc.get_objects())

    left_behind()  # TensorFlow fills its caches
    plain = left_behind()
    with tapemagic.check():
        assert left_behind() == plain
