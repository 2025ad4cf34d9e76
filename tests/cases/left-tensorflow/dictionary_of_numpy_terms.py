"""Loss terms are kept as floats in a dictionary and summed."""

import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable([1.0, 2.0])

# %% check
with tf.GradientTape() as tape:
    terms = {}
    for name, power in (("l1", 1), ("l2", 2)):
        terms[name] = tf.reduce_sum(w**power).numpy().item()  # cause: left-tensorflow
    loss = tf.convert_to_tensor(sum(terms.values()))
result = tape.gradient(loss, w)
