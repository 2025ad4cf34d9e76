# A new optimizer takes over the state of the last on every step.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
w, state = tf.Variable(tf.ones((4, 1))), None
# %% check
for _ in range(6):
    optimizer = keras.optimizers.Adam(0.01)
    optimizer.build([w])
    if state:
        optimizer.set_weights(state)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x @ w - y) ** 2)
    optimizer.apply([tape.gradient(loss, w)], [w])
    state = [each.numpy() for each in optimizer.variables]
result = [w]
