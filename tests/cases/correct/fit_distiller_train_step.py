"""A student is fitted to a frozen teacher, with a custom train step."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
class Distiller(keras.Model):
    def __init__(self):
        super().__init__()
        self.student, self.teacher = layers.Dense(3), layers.Dense(3)
    def call(self, x):
        return self.student(x), self.teacher(x)
    def train_step(self, x):
        soft = tf.nn.softmax(self.teacher(x))
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(soft, self.student(x)))
        self.optimizer.apply(tape.gradient(loss, self.student.trainable_variables), self.student.trainable_variables)
        return {"loss": loss}
model, x = Distiller(), np.random.rand(8, 2).astype("float32")
model(x)
model.compile(keras.optimizers.SGD(gradient_accumulation_steps=2))

# %% check
model.fit(x, batch_size=2, verbose=0, callbacks=[keras.callbacks.EarlyStopping("loss", restore_best_weights=True)], epochs=2)
result = model.get_weights()
