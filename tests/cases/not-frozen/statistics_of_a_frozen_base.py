# A base that is left out of the update still changes its BatchNorm statistics.
# flags: --frozen base --trains head
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
base = keras.Sequential([keras.Input((4,)), keras.layers.Dense(5), keras.layers.BatchNormalization()])
head, optimizer = keras.Sequential([keras.Input((5,)), keras.layers.Dense(1)]), keras.optimizers.SGD(0.05)
# %% check
features = base(x, training=True)  # cause: not-frozen
with tf.GradientTape() as tape:
    loss = tf.reduce_mean((head(features) - y) ** 2)
optimizer.apply(tape.gradient(loss, head.trainable_variables), head.trainable_variables)
result = head.get_weights()
