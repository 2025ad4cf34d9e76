"""The torque on a pendulum is derived from an energy that calls math.cos."""

import math
import tensorflow as tf

angle = tf.Variable(0.6, name="angle")
mass = tf.Variable(2.0, name="mass")

# %% check
with tf.GradientTape() as tape:
    height = 1.0 - math.cos(angle)  # cause: left-tensorflow
    energy = mass * 9.81 * height
result = tape.gradient(energy, [angle, mass])
