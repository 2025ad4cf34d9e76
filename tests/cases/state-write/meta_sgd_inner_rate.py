"""Meta-learning of a linear model's starting weights and inner step size from one support and query set."""
# runs: everywhere
# %%
import tensorflow as tf

tf.random.set_seed(0)

start = tf.Variable(tf.random.normal((3, 1)), name="start")
inner_rate = tf.Variable(0.1, name="inner_rate")
truth = tf.random.normal((3, 1))
support, query = tf.random.normal((8, 3)), tf.random.normal((8, 3))

def task_loss(weights, x):
    return tf.reduce_mean((x @ weights - x @ truth) ** 2)

# %% check
with tf.GradientTape() as outer:
    with tf.GradientTape() as inner:
        fit = task_loss(start, support)
    step = inner.gradient(fit, start)
    start.assign_sub(inner_rate * step)  # cause: state-write
    meta_loss = task_loss(start, query)
print(f"before {fit.numpy():.3f}, after {meta_loss.numpy():.3f}")
result = outer.gradient(meta_loss, [start, inner_rate])
