# raises: AttributeError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.random.normal((2,)); opt = keras.optimizers.SGD(0.1)
# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(w ** 2)
result = tape.gradient(loss, [w])  # cause: not-watched
opt.apply_gradients(zip(result, [w]))
