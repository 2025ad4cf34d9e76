"""Applies a report's edits as the user would, and judges the program that results."""

import contextlib
from typing import NamedTuple
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

from tests.edits.drafts import applied
from tests.engine import cells

ROUNDS = 3


class Mending(NamedTuple):
    before: str
    after: str
    safeties: set
    outcome: cells.Outcome  # of the last run
    left: set  # the causes that had no edit in the first run


class Call(NamedTuple):
    target: float  # its sum
    gradients: dict  # by the variable's place among all that were made
    is_fresh: bool  # no source of an earlier call has been updated


def faults(report):
    return [each for each in report.findings if each.severity != "note"]


def mend(program):
    before = after = cells.LABEL.sub("", program)
    safeties, outcome = set(), cells.run(before)
    left = {each.cause for each in faults(outcome.report) if not each.edits}
    for _ in range(ROUNDS):
        offered = [each for each in outcome.report.findings if each.edits]
        if offered:
            safeties |= {each.safety for each in offered}
            edits = [edit for each in offered for edit in each.edits]
            texts = enumerate(cells.split(after), 1)
            after = "".join(
                applied(text, [each for each in edits if each.cell == count]) for count, text in texts
            )
            outcome = cells.run(after)
    return Mending(before, after, safeties, outcome, left)


def assert_mended(mending):
    assert mending.safeties, mending.outcome.report
    remaining = faults(mending.outcome.report)
    is_mended = all(each.no_edit and each.cause in mending.left for each in remaining)
    assert is_mended and (remaining or not mending.outcome.error), f"{mending.after}\n{mending.outcome}"
    if mending.safeties == {"exact"} and not remaining:
        assert_exact(mending.before, mending.after)


def assert_exact(before, after, step=1e-3):
    """The targets have the values that they had, and each variable's gradient is their derivative."""
    original, mended = calls_of(before), calls_of(after)
    for old, new in zip(original, mended, strict=False):
        if old.is_fresh and new.is_fresh:
            np.testing.assert_allclose(new.target, old.target, rtol=1e-4, atol=1e-6, err_msg=after)
    fresh = [each for each in mended if each.is_fresh]
    random = np.random.default_rng(0)
    way = {at: random.normal(size=each.shape) for call in fresh for at, each in call.gradients.items()}
    if way:
        above, below = (
            calls_of(after, {at: size * each for at, each in way.items()}) for size in (step, -step)
        )
        for call, high, low in zip(fresh, above, below, strict=False):
            if call.gradients.keys() == way.keys():
                slope = sum(np.sum(each * way[at]) for at, each in call.gradients.items())
                measured, noise = (high.target - low.target) / (2 * step), 2e-3 * (1 + abs(call.target))
                np.testing.assert_allclose(slope, measured, rtol=0.03, atol=noise, err_msg=after)


def calls_of(program, shifts=()):
    """Runs it eagerly and unchecked, with `shifts` added to its variables as they are made."""
    made, calls, asked, real = [], [], {}, tf.GradientTape.gradient

    def create(next_creator, **options):
        variable = next_creator(**options)
        if len(made) in shifts:
            variable.assign_add(tf.cast(shifts[len(made)], variable.dtype))
        made.append(variable)
        return variable

    def gradient(tape, target, sources, *args, **kwargs):
        result = real(tape, target, sources, *args, **kwargs)
        is_fresh = all(np.array_equal(made[at], value) for at, value in asked.items())
        places, found = {id(each): at for at, each in enumerate(made)}, {}
        with tape.stop_recording() if tape._recording else contextlib.nullcontext():
            for source, each in zip(tf.nest.flatten(sources), tf.nest.flatten(result), strict=False):
                if (at := places.get(id(getattr(source, "_value", source)))) is not None and each is not None:
                    found[at] = tf.convert_to_tensor(each).numpy()
                    asked.setdefault(at, made[at].numpy())
        calls.append(Call(sum(float(np.sum(each)) for each in tf.nest.flatten(target)), found, is_fresh))
        return result

    keras.utils.set_random_seed(0)
    tf.config.run_functions_eagerly(True)
    try:
        with tf.variable_creator_scope(create), mock.patch.object(tf.GradientTape, "gradient", gradient):
            cells.run(program, checked=False)
    finally:
        tf.config.run_functions_eagerly(False)
        tf.random.set_seed(None)
    return calls
