"""Log-probabilities were stored while acting, with no tape open."""
# compiles: yes

from collections import deque, namedtuple
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
Step = namedtuple("Step", "log_prob reward")
policy = keras.Sequential([keras.Input((2,)), layers.Dense(2)])
memory = deque(maxlen=8)
def act(state):
    log_probs = tf.nn.log_softmax(policy(state))  # cause: outside-tape
    memory.append(Step(log_probs[0, 0], 1.0))

# %% check
for _ in range(4):
    act(tf.random.normal((1, 2)))
with tf.GradientTape() as tape:
    loss = -sum(each.log_prob * each.reward for each in memory)
result = tape.gradient(loss, policy.trainable_variables)
