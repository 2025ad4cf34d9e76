"""Outputs now go to a list, so gradients appear, but the state still passes through a variable."""
# runs: everywhere
import tensorflow as tf

tf.random.set_seed(0)


class Recurrent:
    def __init__(self, features, units):
        self.units = units
        self.w_in = tf.Variable(tf.random.normal([features, units], stddev=0.5))
        self.w_state = tf.Variable(tf.random.normal([units, units], stddev=0.5))
        self.bias = tf.Variable(tf.zeros([units]))

    def __call__(self, series):
        rows, steps, _ = series.shape
        state = tf.Variable(tf.zeros([rows, self.units]))
        history = []
        for t in range(steps):
            new = tf.tanh(state @ self.w_state + series[:, t] @ self.w_in + self.bias)
            state.assign(new)  # cause: state-write
            history.append(new)
        return tf.stack(history, axis=1)


model = Recurrent(3, 5)
series = tf.random.normal([4, 6, 3])

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(model(series)))
result = tape.gradient(loss, [model.w_in, model.w_state, model.bias])
