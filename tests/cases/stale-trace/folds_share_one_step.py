# Cross-validation makes a new model for each fold, and keeps the compiled step.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
@tf.function
def step(a, b):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(a) - b) ** 2)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
# %% check
models = []
for fold in range(2):
    model, optimizer = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)]), keras.optimizers.SGD(0.05)
    models.append(model)
    for _ in range(5):
        step(x, y)  # cause: stale-trace
result = [each.get_weights() for each in models]
