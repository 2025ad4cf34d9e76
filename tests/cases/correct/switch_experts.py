# Each example goes to its best expert, and a term balances the load. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
router, experts = layers.Dense(3), [layers.Dense(2) for _ in range(3)]
opt = keras.optimizers.Adam(0.01)

# %% check
for x in tf.random.normal((8, 32, 4)):
    with tf.GradientTape() as tape:
        probs = tf.nn.softmax(router(x))
        gate, index = tf.math.top_k(probs, 1)
        mask = tf.one_hot(index[:, 0], 3)
        y = gate * tf.add_n([mask[:, k : k + 1] * e(x) for k, e in enumerate(experts)])
        balance = 9 * tf.reduce_mean(tf.reduce_mean(mask, 0) * tf.reduce_mean(probs, 0))
        loss = tf.reduce_mean((y - x[:, :2]) ** 2) + 0.01 * balance
    params = router.trainable_variables + [w for e in experts for w in e.trainable_variables]
    opt.apply_gradients(zip(tape.gradient(loss, params), params))
result = params
