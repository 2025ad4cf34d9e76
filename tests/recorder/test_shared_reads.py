"""An unrolled loop's reads of a variable share one node, but only while nothing tells them apart."""

import gc

import pytest
import tensorflow as tf

import tapemagic
from tapemagic.record.state import State
from tests.recorder.stream import record, recording

READ = "ReadVariableOp"


def unrolled(body, tape="tf.GradientTape()"):
    return record(f"""
        import contextlib
        w, v, state = tf.Variable([0.5, 0.5]), tf.Variable([2.0, 2.0]), tf.ones(2)
        with {tape} as tape:
            for t in range(6):
                {body}
        tape.gradient(state, [w, v])
    """)


@pytest.mark.parametrize("product", ["state * w", "w * state", "tf.multiply(state, w)"])
def test_the_rounds_of_a_loop_share_a_read(product):
    stream = unrolled(f"state = {product}")
    (read,) = stream.nodes(READ)
    assert read.runs == 6
    assert [stream.trace.nodes.index(read) in each.inputs for each in stream.nodes("Mul")] == [True] * 6


def test_each_variable_at_one_line_has_its_own_reads():
    stream = unrolled("state = state * (v if t == 4 else w)")
    nodes, (w, v) = stream.trace.nodes, (each.node for each in stream.trace.sources)
    assert [nodes[each.inputs[1]].inputs[0] for each in stream.nodes("Mul")] == [w, w, w, w, v, w]


@pytest.mark.parametrize(
    ("between", "tape"),
    [
        ("w.assign(state)", "tf.GradientTape()"),
        ("tape.watch(w)", "tf.GradientTape(watch_accessed_variables=False)"),
    ],
)
def test_a_write_or_a_watch_ends_the_sharing(between, tape):
    stream = unrolled(f"state = state * w; t == 1 and {between}", tape)
    assert [each.runs for each in stream.nodes(READ)] == [2, 4]


def test_a_read_that_the_tape_missed_is_not_shared():
    stream = unrolled("with tape.stop_recording() if t == 2 else contextlib.nullcontext(): state = state * w")
    timings = [stream.trace.nodes[each.inputs[1]].timing for each in stream.nodes("Mul")]
    assert timings == ["recorded", "recorded", "paused", "recorded", "recorded", "recorded"]


def test_a_read_in_another_scope_is_not_shared():
    stream = unrolled("with tf.name_scope('early' if t < 2 else 'late'): state = state * w")
    assert [(each.scope, each.runs) for each in stream.nodes(READ)] == [(("early",), 2), (("late",), 4)]


def test_reads_that_the_user_holds_stay_apart():
    stream = record("""
        w = tf.Variable(1.0)
        with tf.GradientTape() as tape:
            reads = [tf.convert_to_tensor(w) for _ in range(3)]
            loss = reads[1] * 2
        tape.gradient(loss, reads)
    """)
    assert len({each.node for each in stream.trace.sources}) == 3


def test_a_shared_read_forgets_its_dead_tensors():
    w, state = tf.Variable([0.5, 0.5]), tf.ones(2)
    with recording():
        with tf.GradientTape() as tape:
            for _ in range(50):
                state = state * w
        tape.gradient(state, w)
        gc.collect()
        assert [each for each in State.current.provenance.values.values() if each.kind == "read"] == []


def test_a_finding_counts_the_rounds_that_another_tape_recorded():
    w, state = tf.Variable([0.5, 0.5]), tf.ones(2)
    with tapemagic.check(quiet=True) as run:
        with tf.GradientTape():
            for _ in range(7):
                state = state * w
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(state)
        tape.gradient(loss, w)
    assert [each.runs for each in run.report.findings] == [7]


@pytest.mark.parametrize("trainable", [True, False])
@pytest.mark.parametrize("used", [1, 3])
def test_a_shared_read_is_measured_whichever_round_the_target_uses(trainable, used):
    stream = record(
        """
        w, v = tf.Variable(tf.zeros((2, 2)), trainable=trainable), tf.Variable(tf.ones((2, 2)))
        with tf.GradientTape() as tape:
            products = [given @ w for given in (tf.ones((2, 2)), v * 1, v * 2, v * 3)]
            loss = tf.reduce_sum(products[used])
        tape.gradient(loss, v)
        """,
        trainable=trainable,
        used=used,
    )
    (product,) = stream.nodes("MatMul")
    assert stream.trace.nodes[product.inputs[1]].runs == 4
    assert stream.readings.spreads[product.inputs[1]].high == 0
