"""A contrastive loss exponentiates float16 similarities at a low temperature, which overflows."""
# runs: everywhere
# compiles: yes
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
embed = keras.Sequential([keras.Input((4,)), layers.Dense(6, dtype="mixed_float16")])
view_a = tf.random.normal((8, 4))
view_b = view_a + tf.random.normal((8, 4), stddev=0.2)

# %%
def matching_loss(a, b, temperature=0.07):
    a, b = tf.math.l2_normalize(a, axis=1), tf.math.l2_normalize(b, axis=1)
    similarity = tf.matmul(a, b, transpose_b=True) / temperature
    weights = tf.exp(similarity)  # cause: non-finite
    return tf.reduce_mean(tf.math.log(tf.reduce_sum(weights, axis=1)) - tf.linalg.diag_part(similarity))

# %% check
with tf.GradientTape() as tape:
    loss = matching_loss(embed(view_a), embed(view_b))
print("loss", float(loss))
result = tape.gradient(loss, embed.trainable_variables)
