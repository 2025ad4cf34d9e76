# Returns are flat and the critic's values a column; the advantage is used in both losses.
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)


class AC(keras.Model):
    def __init__(self):
        super().__init__()
        self.body, self.pi, self.v = layers.Dense(8, "tanh"), layers.Dense(2), layers.Dense(1)

    def call(self, s):
        h = self.body(s)
        return self.pi(h), self.v(h)


net, opt = AC(), keras.optimizers.Adam(0.01)
S, A, R = np.random.randn(12, 4).astype("float32"), np.random.randint(0, 2, 12), np.random.randn(12).astype("float32")

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        logits, values = net(S)
        adv = R - values  # cause: loss-broadcast
        nll = tf.nn.sparse_softmax_cross_entropy_with_logits(A, logits)
        loss = tf.reduce_mean(nll * tf.stop_gradient(adv)) + 0.5 * tf.reduce_mean(adv**2)
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_variables), net.trainable_variables))
result = net.get_weights()
