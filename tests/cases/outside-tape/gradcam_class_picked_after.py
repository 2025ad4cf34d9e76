import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
inp = keras.Input((6, 6, 1)); conv = keras.layers.Conv2D(2, 3, activation="tanh")(inp)
out = keras.layers.Dense(3)(keras.layers.Flatten()(conv)); probe = keras.Model(inp, [conv, out])
image = tf.random.normal((1, 6, 6, 1))
# %% check
with tf.GradientTape() as tape:
    maps, preds = probe(image)
best = tf.argmax(preds[0])
score = preds[:, best]  # cause: outside-tape
result = tape.gradient(score, maps)
