# A discriminator's linear output goes into a loss that wants probabilities.
# says: from_logits
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)


class Gan:
    def __init__(self):
        self.d = keras.Sequential([keras.Input((2,)), layers.Dense(8, "tanh"), layers.Dense(1)])
        self.bce = keras.losses.BinaryCrossentropy()
        self.opt = keras.optimizers.Adam(0.01)

    @tf.function
    def step(self, real, fake):
        with tf.GradientTape() as tape:
            out = self.d(tf.concat([real, fake], 0))
            loss = self.bce(tf.concat([tf.ones((8, 1)), tf.zeros((8, 1))], 0), out)  # cause: logits-mismatch
        self.opt.apply_gradients(zip(tape.gradient(loss, self.d.trainable_weights), self.d.trainable_weights))


gan = Gan()

# %% check
for _ in range(3):
    gan.step(tf.random.normal((8, 2)) + 2, tf.random.normal((8, 2)))
result = gan.d.get_weights()
