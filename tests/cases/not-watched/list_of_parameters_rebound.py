# raises: TypeError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
params = [tf.Variable(1.0), tf.Variable(0.0)]; x = tf.constant([1.0, 2.0])
# %% check
for i in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((params[0] * x + params[1] - 3) ** 2)
    grads = tape.gradient(loss, params)  # cause: not-watched
    params = [p - 0.1 * g for p, g in zip(params, grads)]
result = params
