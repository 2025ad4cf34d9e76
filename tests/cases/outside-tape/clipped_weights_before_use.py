import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([2.0, 0.3]); opt = keras.optimizers.SGD(0.1)
def step():
    wc = tf.clip_by_value(w, 0, 1)  # cause: outside-tape
    if tf.reduce_sum(wc) < 0:
        return None
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(wc ** 2)
    return tape.gradient(loss, w)
# %% check
result = step()
