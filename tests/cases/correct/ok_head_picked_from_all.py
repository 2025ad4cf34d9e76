# All gradients are logged, and only the head's are applied.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model, optimizer = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)]), keras.optimizers.Adam(0.02)
# %% check
for _ in range(8):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - y) ** 2)
    grads = tape.gradient(loss, model.trainable_variables)
    size = tf.linalg.global_norm(grads)
    optimizer.apply_gradients(zip(grads[-2:], model.trainable_variables[-2:]))
result = model.get_weights()
