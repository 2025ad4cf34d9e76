# Inputs are rebuilt from a model's gradients, and the model stays as it is.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model, optimizer, guess = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)]), keras.optimizers.Adam(0.1), tf.Variable(tf.zeros((32, 4)) + 0.1)
def slopes(inputs):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(inputs) - y) ** 2)
    return tape.gradient(loss, model.trainable_variables)
leaked = slopes(x)
@tf.function
def step():
    with tf.GradientTape() as tape:
        gap = tf.add_n([tf.reduce_sum((a - b) ** 2) for a, b in zip(slopes(guess), leaked)])
    optimizer.apply([tape.gradient(gap, guess)], [guess])
# %% check
for _ in range(8):
    step()
result = [guess]
