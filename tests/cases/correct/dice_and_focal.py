# A segmenter is fitted with hand-written Dice and focal losses, and validated. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((6, 6, 1)), layers.Conv2D(4, 3, padding="same"), layers.BatchNormalization(), layers.ReLU(), layers.Conv2D(1, 1, activation="sigmoid")])

def both(truth, p):
    p = tf.clip_by_value(p, 1e-7, 1 - 1e-7)
    pt = tf.where(tf.equal(truth, 1), p, 1 - p)
    dice = 1 - (2 * tf.reduce_sum(truth * p) + 1) / (tf.reduce_sum(truth) + tf.reduce_sum(p) + 1)
    return dice - tf.reduce_mean((1 - pt) ** 2 * tf.math.log(pt))

model.compile(keras.optimizers.RMSprop(0.01), both, metrics=[keras.metrics.BinaryIoU()])
x = np.random.randn(32, 6, 6, 1).astype("float32")

# %% check
stops = [keras.callbacks.EarlyStopping(patience=1, restore_best_weights=True), keras.callbacks.ReduceLROnPlateau(patience=0)]
model.fit(x, (x > 1).astype("float32"), batch_size=8, epochs=4, validation_split=0.25, callbacks=stops, verbose=0)
result = model.get_weights()
