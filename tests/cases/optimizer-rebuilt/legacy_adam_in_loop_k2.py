# A legacy optimizer is made inside the loop to lower its rate.
import tensorflow as tf
import tf_keras as keras

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)])
# %% check
for step in range(8):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - y) ** 2)
    adam = keras.optimizers.legacy.Adam(0.05, beta_1=0.8)  # cause: optimizer-rebuilt
    adam.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
result = model.get_weights()
