"""The cells that the browser tests and the panel's benchmark run."""

import re

from tests.engine.cases import program

LOAD = "%load_ext tapemagic"


def case(name):
    """The cells of a labelled case, without its labels, and with the magic on the last."""
    source = re.sub(r"\s*# (cause|allow|raises|runs|compiles): .*", "", program(name))
    *before, checked = (cell.strip() for cell in re.split(r"^# %%.*\n", source, flags=re.MULTILINE))
    return [*before, f"%%tapecheck\n{checked}"]


SET_UP = """\
%load_ext tapemagic
import tensorflow as tf
w, b = tf.Variable(2.0), tf.Variable(1.0)
store = tf.Variable(0.0)

def remember(value):
    store.assign(value)
    return store"""
GUILTY_LINE = 7

BROKEN = """\
%%tapecheck
with tf.GradientTape() as tape:
    scaled = w * 3.0
    loss = remember(scaled) + b
gradients = tape.gradient(loss, [w, b])"""

HEALTHY = BROKEN.replace("remember(scaled)", "scaled")

TWO_CUTS = """\
%%tapecheck
with tf.GradientTape() as tape:
    left = tf.round(w)
    right = tf.constant((b * 2.0).numpy())
    loss = left + right
gradients = tape.gradient(loss, [w, b])"""

ENDLESS = """\
%%tapecheck
import time
while True:
    with tf.GradientTape() as tape:
        loss = remember(w * 3.0) + b * b
    gradients = tape.gradient(loss, [w, b])
    b.assign_sub(0.001 * gradients[1])
    time.sleep(0.02)"""

_STEP = """\
%%tapecheck
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(model(x)))
gradients = tape.gradient(loss, model.trainable_variables)"""

RESNET = [
    """\
import keras, tensorflow as tf
model = keras.applications.ResNet50(weights=None, input_shape=(64, 64, 3), classes=10)
x, labels = tf.random.normal([2, 64, 64, 3]), tf.constant([1, 2])""",
    """\
%%tapecheck
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(labels, model(x, training=True)))
gradients = tape.gradient(loss, model.trainable_variables)""",
]

TRANSFORMER = [
    """\
import keras, tensorflow as tf

class Block(keras.layers.Layer):
    def __init__(self, quantised, **options):
        super().__init__(**options)
        self.quantised = quantised
        self.attention = keras.layers.MultiHeadAttention(2, 8)
        self.norms = [keras.layers.LayerNormalization() for _ in range(2)]
        self.widen, self.narrow = keras.layers.Dense(32, "gelu"), keras.layers.Dense(16)

    def call(self, x):
        x = self.norms[0](x + self.attention(x, x))
        x = self.norms[1](x + self.narrow(self.widen(x)))
        if self.quantised:
            x = tf.round(x * 8) / 8
        return x

blocks = [Block(index == 6, name=f"block_{index}") for index in range(12)]
model = keras.Sequential([keras.Input([5, 16]), *blocks, keras.layers.Dense(1)])
x = tf.random.normal([2, 5, 16])""",
    _STEP,
]

LONG_RNN = [
    """\
import tensorflow as tf
tf.random.set_seed(0)
w_in = tf.Variable(tf.random.normal([3, 8], stddev=0.3))
w_state = tf.Variable(tf.random.normal([8, 8], stddev=0.3))
series = tf.random.normal([500, 4, 3])""",
    """\
%%tapecheck
with tf.GradientTape() as tape:
    state = tf.zeros([4, 8])
    for t in range(500):
        drive = series[t] @ w_in
        state = tf.tanh(state @ w_state + drive)
    loss = tf.reduce_mean(tf.square(state))
gradients = tape.gradient(loss, [w_in, w_state])""",
]

BY_HAND = "from tests.browser.by_hand import fix, show"

MOBILENET = [
    """\
import keras, tensorflow as tf
base = keras.applications.MobileNetV2(weights=None, input_shape=(32, 32, 3), classes=10)
middle = base.get_layer("block_6_project_BN").output
front, back = keras.Model(base.input, middle, name="front"), keras.Model(middle, base.output, name="back")
x, labels = tf.random.normal([4, 32, 32, 3]), tf.constant([1, 2, 3, 4])""",
    """\
%%tapecheck
with tf.GradientTape() as tape:
    features = front(x, training=True)
    features = tf.stop_gradient(features)
    guess = back(features, training=True)
    loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(labels, guess))
gradients = tape.gradient(loss, base.trainable_variables)""",
]

GAN = [
    """\
import keras, tensorflow as tf

def stack(name, *widths):
    return keras.Sequential([keras.layers.Dense(width, "tanh") for width in widths], name=name)

painter, critic = stack("painter", 16, 16, 4), stack("critic", 16, 16, 16, 1)
noise, real = tf.random.normal([8, 3]), tf.random.normal([8, 4])""",
    """\
%%tapecheck
for _ in range(3):
    with tf.GradientTape() as critic_tape, tf.GradientTape() as painter_tape:
        fake = painter(noise)
        pixels = tf.round(fake * 8) / 8
        painter_loss = -tf.reduce_mean(critic(pixels))
        critic_loss = -painter_loss - tf.reduce_mean(critic(real))
    for_critic = critic_tape.gradient(critic_loss, critic.trainable_variables)
    for_painter = painter_tape.gradient(painter_loss, painter.trainable_variables)""",
]
