"""Random programs give the same bits and the same exceptions with and without the check."""

import re
import traceback

import tensorflow as tf
from hypothesis import given, seed, settings
from hypothesis import strategies as st

import tapemagic
from tests.engine.cells import bits
from tests.engine.programs import compiled, execute

HEAD = """
tf.random.set_seed(1)
v0 = tf.Variable([0.6, -0.9, 1.3, 0.2])
v1 = tf.Variable([1.1, 0.7, -0.8, 0.0])
store = tf.Variable(tf.zeros(4), trainable=False)
calls = []

@tf.custom_gradient
def clipped(x):
    calls.append("forward")
    def backward(dy):
        calls.append("backward")
        return tf.clip_by_norm(dy, 0.5)
    return x * x, backward

@tf.custom_gradient
def failing(x):
    def backward(dy):
        raise ArithmeticError("from the backward pass")
    return x + 1, backward

@tf.recompute_grad
def recomputed(x):
    calls.append("recomputed")
    return tf.sin(x) * v1

@tf.function(autograph=False)
def traced(x):
    calls.append("traced")
    return tf.tanh(x) + tf.random.normal([4], seed=3)

def inner_slope(x):
    with tf.GradientTape() as inner:
        inner.watch(x)
        y = tf.sin(x) * x
    return inner.gradient(y, x)

def pushed_forward(x):
    with tf.autodiff.ForwardAccumulator(x, tf.ones(4)) as accumulator:
        y = tf.exp(x * 0.1) * x
    return accumulator.jvp(y)

def sparse(x):
    matrix = tf.SparseTensor([[0, 0], [1, 2], [2, 1], [3, 3]], x, [4, 4])
    return tf.sparse.sparse_dense_matmul(matrix, x[:, None])[:, 0]

def ragged(x):
    rows = tf.RaggedTensor.from_row_lengths(x, [1, 3])
    return (rows * tf.reduce_mean(rows, axis=1, keepdims=True)).flat_values

def program():
    a, b = tf.identity(v0), tf.identity(v1)
"""
STEPS = [
    "a * b + v0",
    "tf.tanh(a) - v1",
    "tf.gather(v0, [0, 0, 3, 1]) * a",
    "a + tf.random.normal([4])",
    "clipped(a)",
    "recomputed(a)",
    "traced(a)",
    "inner_slope(a)",
    "pushed_forward(a)",
    "sparse(a)",
    "ragged(a)",
    "tf.abs(tf.signal.fft(tf.complex(a, b)))",
    "tf.cast(tf.cast(a, tf.float16) * 2, tf.float32)",
    "tf.py_function(lambda x: x * x, [a], tf.float32)",
    "tf.constant(np.square(a)) + b",
    "a * float(b[0])",
    "tf.round(a) + tf.stop_gradient(b)",
    "store.assign(a) * b",
    "tf.sqrt(a)",
]
FAULTS = [
    "failing(a)",
    "a + tf.ones(3)",
    "a + 1j",
    "tf.gather(tf.unique(a).y, [0] * 4)",
    "tf.gather(a, [9] * 4)",
]
ENDINGS = [
    "tape.gradient(a, [v0, v1])",
    "tape.gradient([a, b], {'x': v0, 'y': (v1, store)}, unconnected_gradients='zero')",
    "tape.gradient(a, v0, output_gradients=b), tape.gradient(b, v1)",
    "tape.jacobian(a, v0, experimental_use_pfor=False)",
    "outer.gradient(first, [v0, v1])",
    "accumulator.jvp(first)",
    "tape.gradient(a.numpy(), v0)",
]


@st.composite
def programs(draw):
    steps = draw(st.lists(st.sampled_from(STEPS * 3 + FAULTS), min_size=1, max_size=5))
    ending = draw(st.sampled_from(ENDINGS))
    around = {
        "outer": "tf.GradientTape() as outer",
        "accumulator": "tf.autodiff.ForwardAccumulator(v0, tf.ones(4)) as accumulator",
    }.get(ending.partition(".")[0])
    lines = [
        f"with tf.GradientTape(persistent={draw(st.booleans()) or 'jacobian' in ending}) as tape:",
        "    a, b = a * v0, b + v1",
        *(f"    a, b = {step}, a" for step in steps),
    ]
    if around:
        lines += ["first = tape.gradient(a, v0, unconnected_gradients='zero')"]
        lines = [f"with {around}:", *(f"    {line}" for line in lines)]
    return HEAD + "".join(f"    {line}\n" for line in (*lines, f"return a, {ending}"))


def outcome(code):
    names = execute(code)
    try:
        result = bits(names["program"]())
    except Exception as error:
        frames = [(each.filename, each.lineno) for each in traceback.extract_tb(error.__traceback__)]
        # Messages count functions and tensors, and show addresses.
        result = type(error), re.sub(r"0x\w+|\d+", "", str(error)), frames
    return result, names["calls"], bits([names["store"], tf.random.normal([1])])


@seed(0)
@settings(max_examples=200, deadline=None, database=None)
@given(programs())
def test_checking_changes_nothing(text):
    code = compiled(text)
    plain = outcome(code)
    with tapemagic.check():
        checked = outcome(code)
    assert checked == plain
