# A compiled step applies the online network's gradients to its clone.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
online = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)])
clone, optimizer = keras.models.clone_model(online), keras.optimizers.SGD(0.01)
@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((online(x) - y) ** 2)
    grads, _ = tf.clip_by_global_norm(tape.gradient(loss, online.trainable_variables), 1.0)
    optimizer.apply_gradients(zip(grads, clone.trainable_variables))  # cause: not-updated
# %% check
for _ in range(8):
    step()
result = online.get_weights()
