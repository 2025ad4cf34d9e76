# A critic takes three steps for each of the generator's, with a moving average of the generator.
import tensorflow as tf
import tf_keras as keras

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
maker = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4)])
critic, average = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)]), keras.models.clone_model(maker)
one, two = keras.optimizers.RMSprop(0.01), keras.optimizers.legacy.RMSprop(0.01)
@tf.function
def step(train_maker):
    with tf.GradientTape(persistent=True) as tape:
        gap = tf.reduce_mean(critic(maker(x))) - tf.reduce_mean(critic(x + 2))
        lure = -tf.reduce_mean(critic(maker(x)))
    weights = critic.trainable_variables[:3]
    one.apply_gradients(zip(tape.gradient(gap, weights), weights))
    slopes = tape.gradient(lure, maker.trainable_variables)
    if train_maker:
        two.apply_gradients(zip(slopes, maker.trainable_variables))
        for slow, fast in zip(average.weights, maker.weights):
            slow.assign_sub(0.1 * (slow - fast))
# %% check
for number in range(12):
    step(number % 3 == 0)
result = average.get_weights()
