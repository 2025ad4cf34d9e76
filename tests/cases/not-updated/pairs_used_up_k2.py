# A logging loop uses up the zip before the optimizer gets it.
import tensorflow as tf
import tf_keras as keras

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model, optimizer = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)]), keras.optimizers.Adam(0.01)
# %% check
for _ in range(8):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - y) ** 2)
    pairs = zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables)  # cause: not-updated
    sizes = {w.name: tf.norm(g) for g, w in pairs}
    optimizer.apply_gradients(pairs)
result = model.get_weights()
