# Distillation softens a student's probabilities in place of its logits.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
student = keras.Sequential([keras.Input((5,)), layers.Dense(4, activation="softmax")])
opt, kl = keras.optimizers.Adam(0.01), keras.losses.KLDivergence()
X = tf.random.normal((16, 5))
soft = tf.nn.softmax(X[:, :4])

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        cooled = tf.nn.softmax(student(X) / 3.0)  # cause: logits-mismatch
        loss = kl(soft, cooled)
    opt.apply_gradients(zip(tape.gradient(loss, student.trainable_variables), student.trainable_variables))
result = student.get_weights()
