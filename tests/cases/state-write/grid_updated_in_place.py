"""A grid of levels is multiplied in place, then read."""
# runs: everywhere
# raises: TypeError
import tensorflow as tf

tf.random.set_seed(0)
gains = tf.Variable(tf.random.normal([3, 3]), name="gains")
levels = tf.Variable(tf.ones([3, 3]), name="levels")


def advance():
    levels.assign(gains * levels)  # cause: state-write
    return tf.gather_nd(levels, [(1, 2)])


# %% check
for goal in [0.5, 1.0, 1.5]:
    with tf.GradientTape() as tape:
        reading = advance()
        print("reading", reading)
        loss = tf.reduce_mean(tf.square(goal - reading))
    result = tape.gradient(loss, gains)
    gains.assign_sub(0.01 * result)
