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


def test_another_thread_is_recorded_during_a_backward_pass():
    stream = record("""
        from concurrent.futures import ThreadPoolExecutor
        w, made = tf.Variable(1.0), []

        @tf.custom_gradient
        def waiting(x):
            def backward(upstream):
                with ThreadPoolExecutor() as pool:
                    made.append(pool.submit(lambda: tf.exp(w)).result())
                return upstream
            return tf.identity(x), backward

        with tf.GradientTape() as tape:
            loss = waiting(w * 2)
        tape.gradient(loss, w)
        with tf.GradientTape() as tape:
            loss = made[0] * 2
        tape.gradient(loss, w)
    """)
    assert [code_at(each.line) for each in stream.nodes("Exp")] == ["tf.exp(w)"]


def test_a_tape_inside_an_optimizer_is_recorded_on_every_step():
    stream = record("""
        import keras
        w, v = tf.Variable(1.0), tf.Variable(2.0)

        class Curious(keras.optimizers.SGD):
            def update_step(self, *arguments):
                with tf.GradientTape() as inner:
                    value = tf.sin(v)
                inner.gradient(value, v)
                super().update_step(*arguments)

        optimizer = Curious()
        for _ in range(7):
            optimizer.apply_gradients([(tf.constant(1.0), w)])
    """)
    assert [[node.op for node in trace.nodes].count("Sin") for trace, _ in stream.steps] == [1] * 7


def test_an_unmeasured_update_ends_the_history_of_a_write_by_hand():
    stream = record("""
        import keras
        w, other, optimizer = tf.Variable(1.0), tf.Variable(2.0), keras.optimizers.SGD()
        for step in range(1, 8):
            if step == 7:
                w.assign(other * 2)
            optimizer.apply_gradients([(tf.constant(1.0), w)])
        with tf.GradientTape() as tape:
            loss = w * w
        tape.gradient(loss, other)
    """)
    assert [node.op for node in stream.trace.nodes if node.kind == "write"] == []
