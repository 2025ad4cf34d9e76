# A causal transformer with padding is fitted with a masked loss and a warm-up. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
tokens = keras.Input((6,), dtype="int32")
h = layers.Embedding(12, 8, mask_zero=True)(tokens)
h = layers.LayerNormalization()(layers.Add()([h, layers.MultiHeadAttention(2, 4, dropout=0.1)(h, h, use_causal_mask=True)]))
model = keras.Model(tokens, layers.Dense(12)(layers.Dropout(0.1)(layers.Dense(8, "gelu")(h))))

class WarmUp(keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        step = tf.cast(step, tf.float32)
        return 0.1 * tf.minimum(tf.math.rsqrt(step), step * 4000**-1.5)

def masked(label, logits):
    each = keras.losses.sparse_categorical_crossentropy(label, logits, from_logits=True)
    mask = tf.cast(label != 0, each.dtype)
    return tf.reduce_sum(each * mask) / tf.reduce_sum(mask)

model.compile(keras.optimizers.Adam(WarmUp(), 0.9, 0.98, 1e-9), masked)
text = np.random.randint(1, 12, (40, 7)) * (np.arange(7) < np.random.randint(4, 8, (40, 1)))

# %% check
model.fit(text[:, :-1], text[:, 1:], batch_size=4, verbose=0)
result = model.get_weights()
