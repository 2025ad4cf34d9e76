"""The flow that the panel draws, from real programs."""

from graphlib import TopologicalSorter

import keras
import tensorflow as tf

import tapemagic


def flow_of(forward, sources):
    with tapemagic.check() as run:
        with tf.GradientTape() as tape:
            loss = forward()
        tape.gradient(loss, sources)
    [call] = run.report.gradient_calls
    labels = {node.id: node.label for node in call.nodes}
    return call, {(labels[edge.start], labels[edge.end], edge.state) for edge in call.edges}


def test_what_lies_behind_a_cut_is_dead_and_what_follows_it_is_live():
    def forward():
        scaled = w * 2.0
        rounded = tf.round(scaled)
        return rounded + b

    w, b = tf.Variable(1.5), tf.Variable(1.0)
    _, edges = flow_of(forward, [w, b])
    assert edges == {
        ("w", "scaled = w * 2.0", "dead"),
        ("scaled = w * 2.0", "rounded = tf.round(scaled)", "dead"),
        ("rounded = tf.round(scaled)", "return rounded + b", "cut"),
        ("b", "return rounded + b", "live"),
        ("return rounded + b", "loss", "live"),
    }


def test_a_cut_inside_a_live_statement_is_drawn_on_the_way_in():
    def forward():
        return tf.round(w * 2.0) + b

    w, b = tf.Variable(1.5), tf.Variable(1.0)
    _, edges = flow_of(forward, [w, b])
    assert {(start, state) for start, end, state in edges if end != "loss"} == {("w", "cut"), ("b", "live")}


def test_a_statement_counts_its_runs_and_not_its_outputs():
    def forward():
        low, high = tf.split(w, 2)
        for _ in range(6):
            new = tf.tanh(state * low + high)
            state.assign(new)
        return new

    w, state = tf.Variable([1.5, 0.5]), tf.Variable([1.0], trainable=False)
    call, _ = flow_of(forward, [w])
    assert [node.runs for node in call.nodes if node.kind == "statement"] == [1, 6, 6]


def test_the_sums_of_a_residual_model_make_no_loop():
    hidden = inputs = keras.Input([3])
    for _ in range(3):
        hidden = hidden + keras.layers.Dense(3)(hidden)
    model = keras.Model(inputs, hidden)
    call, _ = flow_of(lambda: model(tf.ones([2, 3])), model.trainable_variables)
    sorter = TopologicalSorter()
    for edge in call.edges:
        sorter.add(edge.end, edge.start)
    assert set(sorter.static_order()) == {node.id for node in call.nodes}
    assert [node.label for node in call.nodes].count("AddV2") == 3


def test_a_compiled_custom_gradient_is_not_drawn_as_a_path_without_gradient():
    @tf.custom_gradient
    def reverse(given):
        same = tf.identity(given)
        return same, lambda slope: -slope

    @tf.function(autograph=False)
    def step():
        with tf.GradientTape() as tape:
            loss = tf.sin(reverse(w * 2.0))
        return tape.gradient(loss, w)

    w = tf.Variable(1.5)
    with tapemagic.check() as run:
        step()
    [call] = run.report.gradient_calls
    assert {edge.state for edge in call.edges} == {"live"}
    assert all(node.live for node in call.nodes)
