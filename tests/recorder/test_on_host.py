"""Short, middling and long arrays are each reduced in their own way."""

import math

import numpy as np
import pytest
import tensorflow as tf

from tapemagic.tf import measure

pytestmark = [
    pytest.mark.parametrize("shape", [(), (2, 3), (50, 50), (7, 5_003)]),
    pytest.mark.parametrize("dtype", [tf.bfloat16, tf.float32, tf.float64, tf.complex128]),
]


def test_the_norm(shape, dtype):
    assert measure.norm(tf.cast(tf.fill(shape, 2.0), dtype)) == pytest.approx(2 * math.sqrt(math.prod(shape)))


def test_the_largest_numbers_are_finite(shape, dtype):
    assert measure.is_finite(
        tf.cast(tf.fill(shape, tf.constant(dtype.real_dtype.max, dtype.real_dtype)), dtype)
    )


@pytest.mark.parametrize("bad", [math.nan, -math.inf])
def test_one_bad_element_shows(shape, dtype, bad):
    array = np.ones(shape)
    array.flat[-1] = bad
    assert not measure.is_finite(tf.cast(tf.constant(array), dtype))
