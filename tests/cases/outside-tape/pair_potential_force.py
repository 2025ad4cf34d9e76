"""The slope of a Morse pair potential at a few separations, through a general derivative helper."""
# runs: everywhere
# %%
import tensorflow as tf

tf.random.set_seed(0)

def morse(r):
    return 2.0 * (1.0 - tf.exp(-1.3 * (r - 1.1))) ** 2  # cause: outside-tape

def derivative(fn, at):
    with tf.GradientTape() as tape:
        tape.watch(at)
    return tape.gradient(fn(at), at)

# %% check
separations = tf.constant([0.9, 1.3, 1.8, 2.5])
print("separations", separations.numpy())
result = derivative(morse, separations)
