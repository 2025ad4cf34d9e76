# raises: ValueError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([1.0, 2.0]); preds = tf.Variable(tf.zeros(3)); opt = keras.optimizers.SGD(0.1)
# %% check
for epoch in range(2):
    with tf.GradientTape() as tape:
        for i, x in enumerate([1.0, 2.0, 3.0]):
            preds[i].assign(w[0] * x + w[1])  # cause: state-write
        loss = tf.reduce_mean((preds - 1) ** 2)
    opt.apply_gradients([(tape.gradient(loss, w), w)])
result = preds.numpy()
