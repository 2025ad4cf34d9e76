"""A two-layer perceptron is trained by hand from a parameter list taken in the set-up cell."""
# runs: always
# %%
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)

net = keras.Sequential([keras.layers.Dense(5, activation="tanh"), keras.layers.Dense(1)])
params = net.trainable_variables
x, y = tf.random.normal((12, 3)), tf.random.normal((12, 1))

# %% check
for step in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((net(x) - y) ** 2)
    grads = tape.gradient(loss, params)  # cause: no-sources
    for param, grad in zip(params, grads):
        param.assign_sub(0.1 * grad)
    print(step, loss.numpy())
result = grads
