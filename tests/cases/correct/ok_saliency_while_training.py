# The gradient of an input variable is read beside those that train.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model, optimizer, probe = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)]), keras.optimizers.Adam(0.02), tf.Variable(x)
# %% check
result = []
for _ in range(8):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(probe) - y) ** 2)
    grads, saliency = tape.gradient(loss, [model.trainable_variables, probe])
    optimizer.apply(grads, model.trainable_variables)
    result.append(tf.abs(saliency))
