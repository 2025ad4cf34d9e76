# A constraint holds one weight at zero, where its gradient keeps pushing.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w, optimizer = tf.Variable(tf.zeros((4, 1))), keras.optimizers.SGD(0.05)
offset = tf.Variable(0.0, constraint=lambda v: tf.minimum(v, 0.0))
cap = tf.Variable(0.1)
# %% check
for _ in range(10):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x @ w + offset + cap - y - 3) ** 2)
    dw, d_offset, d_cap = tape.gradient(loss, [w, offset, cap])
    optimizer.apply([dw, d_offset], [w, offset])
    cap.assign(tf.clip_by_value(cap - 0.1 * d_cap, -0.1, 0.1))
result = [w, offset, cap]
