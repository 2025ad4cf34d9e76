"""A loop's later steps take short cuts, and must be recorded as its first one is."""

import pytest

from tests.recorder.stream import code_at, record


def test_a_new_outcome_on_a_light_step_keeps_what_the_tame_ops_block():
    stream = record("""
        w = tf.Variable([1.0, 2.0])
        for factor in tf.constant([1.0, 1.0, 1.0, 1.0, 0.0]):
            with tf.GradientTape() as tape:
                index = tf.cast(w, tf.int32) - 1
                tape.watch(index)
                loss = tf.reduce_sum(tf.gather(w * factor, index))
            tape.gradient(loss, [w, index])
    """)
    (first, _), (last, readings) = stream.steps[0], stream.steps[-1]
    assert last is not first and not readings.thorough
    blocked = [{node.op: node.blocked for node in each.nodes if node.blocked} for each in (first, last)]
    assert blocked[0]["GatherV2"] and blocked[1] == blocked[0]


@pytest.mark.parametrize("late", ["a", "b"])
def test_an_array_is_traced_to_the_tensor_that_left_on_this_step(late):
    stream = record(
        """
        a, b = tf.Variable([1.0]), tf.Variable([2.0])
        for source in [a] * 4 + [{"a": a, "b": b}[late]]:
            with tf.GradientTape() as tape:
                array = (source * 2).numpy() + 1
                loss = tf.convert_to_tensor(array) ** 2
            tape.gradient(loss, [a, b])
        """,
        late=late,
    )
    (left,) = stream.nodes("numpy")
    assert code_at(left.line) == "(source * 2).numpy()"
    read = stream.trace.nodes[stream.trace.nodes[left.inputs[0]].inputs[0]]
    assert read.inputs[0] == stream.trace.sources["ab".index(late)].node
