"""A variable is known by what it is, not by what it is called."""

import gc

import pytest
import tensorflow as tf

import tapemagic
from tapemagic.diagnose.flow.subjects import Subject


def step(w):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.nn.relu(w))
    return tape.gradient(loss, w)


def summary(report):
    return [(call.steps, call.sources[0].name, call.sources[0].status) for call in report.gradient_calls]


def test_two_models_that_take_turns_are_two_calls():
    dead, alive = tf.Variable([-1.0]), tf.Variable([1.0])
    with tapemagic.check() as run:
        for _ in range(3):
            step(dead)
            step(alive)
    assert summary(run.report) == [(3, "w", "zero"), (3, "w #2", "ok")]
    assert [finding.sources for finding in run.report.findings] == [("w",)]


@pytest.mark.parametrize("steps", [1, 6])
@pytest.mark.parametrize("starts", [(-1.0, 1.0), (1.0, -1.0)])
def test_a_healthy_model_does_not_hide_a_dead_one(starts, steps):
    with tapemagic.check() as run:
        for start in starts:
            w = tf.Variable([start])
            for _ in range(steps):
                step(w)
    assert [finding.cause for finding in run.report.findings] == ["zero-gradient"]


def test_a_dead_model_late_in_a_long_sweep_is_found():
    with tapemagic.check() as run:
        for number in range(40):
            w = tf.Variable([-1.0 if number == 30 else 1.0])
            step(w), step(w)
    assert [(each.cause, each.first_step > 1) for each in run.report.findings] == [("zero-gradient", True)]
    assert len(run.report.gradient_calls) < 20
    assert sum(call.steps for call in run.report.gradient_calls) == 80


def test_a_variable_for_every_step_is_one_call_with_bounded_memory():
    with tapemagic.check() as run:
        for _ in range(300):
            step(tf.Variable([1.0]))
        gc.collect()
        subjects = sum(type(each) is Subject for each in gc.get_objects())
    assert summary(run.report) == [(300, "w", "ok")]
    assert subjects < 10


def test_one_variable_has_one_name_in_every_call():
    w = tf.Variable([1.0])
    with tapemagic.check() as run:
        step(w)
        alias = w
        with tf.GradientTape() as tape:
            loss = alias * 2
        tape.gradient(loss, [alias, alias])
    names = [[source.name for source in call.sources] for call in run.report.gradient_calls]
    assert names[0] == names[1][:1]
    assert len(set(names[1])) == 2
