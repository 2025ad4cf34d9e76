"""Asks TensorFlow's gradient registry what it will do with an op."""

from __future__ import annotations

import functools
from typing import Literal

import tensorflow as tf

from tapemagic.tf import internals


class _Untouchable:
    """Stands for an op and its gradient. A gradient function that needs neither returns only None."""

    def __getattr__(self, name: str) -> object:
        raise LookupError(name)


@functools.cache
def gradient_kind(op: str) -> Literal["some", "none", "unregistered"]:
    try:
        function = internals.gradient_of(op)
    except LookupError:
        return "unregistered" if internals.op_definition(op) else "some"
    if function is None:
        return "none"
    try:
        with tf.Graph().as_default():  # so that whatever it builds is thrown away
            result = function(_Untouchable(), _Untouchable())
    except Exception:
        return "some"
    return "none" if all(each is None for each in tf.nest.flatten(result)) else "some"
