# A denoiser is fitted, with a moving average of its weights. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Diffusion(keras.Model):
    def __init__(self):
        super().__init__()
        self.net = keras.Sequential([keras.Input((3,)), layers.BatchNormalization(center=False, scale=False), layers.Dense(16, "swish"), layers.Dense(2, kernel_initializer="zeros")])
        self.slow = keras.models.clone_model(self.net)

    def train_step(self, x):
        noise, t = tf.random.normal(tf.shape(x)), tf.random.uniform((tf.shape(x)[0], 1), 0.1, 1.4)
        noisy = tf.cos(t) * x + tf.sin(t) * noise
        with tf.GradientTape() as tape:
            guess = self.net(tf.concat([noisy, t], 1), training=True)
            loss = keras.losses.mean_absolute_error(noise, guess)
            picture_loss = keras.losses.mean_absolute_error(x, (noisy - tf.sin(t) * guess) / tf.cos(t))
        self.optimizer.apply_gradients(zip(tape.gradient(loss, self.net.trainable_weights), self.net.trainable_weights))
        for fast, slow in zip(self.net.weights, self.slow.weights):
            slow.assign(0.999 * slow + 0.001 * fast)
        return {"noise": tf.reduce_mean(loss), "picture": tf.reduce_mean(picture_loss)}

model = Diffusion()
model.compile(keras.optimizers.AdamW(1e-3))

# %% check
model.fit(np.random.randn(160, 2).astype("float32"), batch_size=16, epochs=9, verbose=0)
result = model.get_weights()
