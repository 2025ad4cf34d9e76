# raises: RuntimeError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0]); opt = keras.optimizers.SGD(0.1)
# %% check
with tf.GradientTape() as tape:
    for i in range(3):
        loss = tf.reduce_sum(w ** 2)
        result = tape.gradient(loss, [w])  # cause: tape-spent
        opt.apply_gradients(zip(result, [w]))
