"""A value is the weak reference to its own tensor."""

import tensorflow as tf

from tapemagic.record.history.provenance import Provenance
from tests.recorder.stream import record


def test_two_histories_of_one_tensor_differ_and_outlive_it():
    provenance, tensor = Provenance(), tf.ones(2)
    first = provenance.of(tensor)
    second = provenance.made(tensor, "join", "", (first,), None, ())
    assert first != second and first.tensor() is second.tensor() is tensor
    del tensor
    assert not provenance.values and len({first, second}) == 2
    assert second.had_tensor and second.tensor() is None


def test_a_read_that_no_op_shows_has_no_tensor():
    provenance, w = Provenance(), tf.Variable([1.0, 2.0])
    read = provenance.read(provenance.of(w.handle), None, ())
    assert not read.had_tensor and read.tensor() is None


def test_a_write_is_remembered_when_an_alias_of_the_handle_dies():
    stream = record("""
        w, buffer = tf.Variable(1.0), tf.Variable(0.0)
        with tf.GradientTape() as tape:
            buffer.assign(w * 2)
            tf.raw_ops.Identity(input=buffer.handle)
            loss = buffer * 3
        tape.gradient(loss, w)
    """)
    assert [each.op for each in stream.trace.nodes if each.kind == "write"] == ["AssignVariableOp"]
