"""A float16 model trains with a scaled loss, so its raw gradients are large."""
# runs: always
# compiles: yes
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(8, activation="relu", dtype="mixed_float16"), layers.Dense(3, dtype="mixed_float16"), layers.Softmax(dtype="float32")])
optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.05))
x, y = tf.random.normal((12, 4)), tf.constant([0, 1, 2] * 4)

# %% check
for step in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(y, model(x)))
        scaled = optimizer.scale_loss(loss)
    grads = tape.gradient(scaled, model.trainable_variables)
    optimizer.apply_gradients(zip(grads, model.trainable_variables))
result = grads
