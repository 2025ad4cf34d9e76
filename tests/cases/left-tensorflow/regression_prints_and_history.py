import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
xs = np.linspace(0, 1, 8); ys = 3 * xs + 1
W, b = tf.Variable(0.5), tf.Variable(0.1)
def predict(v):
    return W * v + b
def cost(guess, truth):
    gap = guess.numpy() - truth  # cause: left-tensorflow
    return tf.convert_to_tensor(np.sum(gap ** 2) / len(truth), dtype=tf.float32)
# %% check
seen = []
for epoch in range(3):
    with tf.GradientTape() as g:
        current = cost(predict(xs), ys)
    result = g.gradient(current, [W, b])
    seen.append(float(current))
    print(f"epoch {epoch}: {current.numpy():.3f}", round(float(current), 2))
