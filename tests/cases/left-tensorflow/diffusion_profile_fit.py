"""The amplitude and diffusion length of an error-function concentration profile are fitted to measurements."""
# runs: everywhere
# %%
import tensorflow as tf
from scipy import special

tf.random.set_seed(0)

depth = tf.linspace(0.1, 2.0, 12)
measured = 3.0 * tf.math.erfc(depth / 0.7) + tf.random.normal((12,), stddev=0.01)
surface = tf.Variable(2.0, name="surface")
length = tf.Variable(1.0, name="length")

def profile(z):
    shape = tf.numpy_function(special.erfc, [z / length], tf.float32)  # cause: left-tensorflow
    return surface * shape

# %% check
with tf.GradientTape() as tape:
    chi2 = tf.reduce_sum((profile(depth) - measured) ** 2)
print("chi squared", chi2.numpy())
result = tape.gradient(chi2, [surface, length])
