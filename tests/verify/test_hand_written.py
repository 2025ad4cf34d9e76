"""`wrong-gradient`: what is an error, what is meant, and what is right."""

import numpy as np
import pytest
import tensorflow as tf

import tapemagic
from tapemagic.verify.sealed import sealed

X = tf.constant(np.random.default_rng(0).normal(size=(8, 3)), tf.float32)
both_ways = pytest.mark.parametrize("run", [lambda step: step, tf.function], ids=["eager", "compiled"])
CALLS = []


def report_on(function, run=lambda step: step, verify=True):
    w = tf.Variable(np.random.default_rng(1).normal(size=(3, 3)), dtype=tf.float32)

    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((function(X @ w) - X) ** 2)
        return tape.gradient(loss, w)

    with tapemagic.check(verify=verify, quiet=True):
        run(step)()
    return tapemagic.last_report()


def with_gradient(forward, slope):
    @tf.custom_gradient
    def f(h):
        def backward(upstream):
            return slope(h, upstream)

        return forward(h), backward

    return f


def in_numpy(h):
    def sinh(array):
        CALLS.append(array)
        return np.sinh(array)

    return tf.ensure_shape(tf.numpy_function(sinh, [h], tf.float32), h.shape)


def stable_softplus(h):
    return tf.maximum(h, 0.0) + tf.math.log1p(tf.exp(-tf.abs(h)))


@both_ways
@pytest.mark.parametrize(
    "forward, slope, words",
    [
        (tf.cos, lambda h, up: up * tf.sin(h), "has the wrong sign"),
        (tf.square, lambda h, up: up * h, "is 0.5 times the true one"),
        (tf.nn.leaky_relu, lambda h, up: up * tf.where(h > 0, 1.0, 0.01), "% off"),
        (in_numpy, lambda h, up: up * 3 * tf.cosh(h), "is 3 times the true one"),
    ],
)
def test_a_wrong_gradient_is_named_with_its_size(run, forward, slope, words):
    report = report_on(with_gradient(forward, slope), run)
    [finding] = report.findings
    assert (finding.cause, finding.severity) == ("wrong-gradient", "warning")
    assert finding.location.code == "return slope(h, upstream)"
    assert "`f` for `h`" in finding.message and words in finding.message
    assert not report.gradient_calls[0].sources[0].verified


@pytest.mark.parametrize(
    "forward, slope, words",
    [
        (tf.identity, lambda h, up: -0.3 * up, "reverses"),
        (tf.identity, lambda h, up: 0.3 * up, "scales"),
        (tf.round, lambda h, up: up, "straight through"),
        (tf.sign, lambda h, up: up * (1 - tf.tanh(h) ** 2), "surrogate"),
        (tf.sin, lambda h, up: tf.clip_by_norm(up * tf.cos(h), 1e-3), "clips"),
        (tf.exp, lambda h, up: up * tf.exp(tf.minimum(h, 1.0)), "clips"),
    ],
)
def test_a_deliberate_gradient_is_a_note(forward, slope, words):
    report = report_on(with_gradient(forward, slope))
    [finding] = report.findings
    assert finding.severity == "note" and words in finding.message
    assert report.gradient_calls[0].sources[0].verified


@pytest.mark.parametrize(
    "function",
    [
        lambda h: with_gradient(stable_softplus, lambda h, up: up * tf.sigmoid(h))(tf.nn.relu(h)),
        lambda h: with_gradient(tf.nn.relu, lambda h, up: up * tf.cast(h >= 0, tf.float32))(h - h[0]),
        with_gradient(in_numpy, lambda h, up: up * tf.cosh(h)),
        tf.recompute_grad(tf.tanh),
        tf.nn.silu,
    ],
    ids=["kinks inside", "kink", "numpy", "recompute", "library"],
)
def test_a_right_gradient_is_quiet(function):
    report = report_on(function)
    assert (report.findings, report.unseen) == ((), ())
    assert report.gradient_calls[0].sources[0].verified


def test_the_error_of_a_source_is_its_distance_to_the_plain_function():
    report = report_on(with_gradient(tf.square, lambda h, up: up * 3 * h))
    assert report.gradient_calls[0].sources[0].error == pytest.approx(0.5, rel=1e-5)


def test_a_gradient_in_a_compiled_loop_and_in_an_inner_function():
    wrong = with_gradient(tf.sin, lambda h, up: up * 2 * tf.cos(h))

    def looped(h):
        for _ in tf.range(2):
            h = wrong(h)
        return h

    for report in (report_on(looped, tf.function), report_on(tf.function(wrong))):
        assert ["2 times" in finding.message for finding in report.findings] == [True]


def test_differences_leave_the_users_objects_alone():
    CALLS.clear()
    report_on(with_gradient(in_numpy, lambda h, up: up * tf.cosh(h)))
    assert len(CALLS) == 1


def test_a_function_that_draws_numbers_is_not_run_again():
    def noisy(h):
        return tf.constant(np.sinh(h.numpy()) + 0 * np.random.rand(), tf.float32)

    report = report_on(with_gradient(noisy, lambda h, up: up * tf.cosh(h)))
    assert not report.findings and not report.gradient_calls[0].sources[0].verified
    assert "`f` could not be compared" in report.unseen[0].reason


@pytest.mark.parametrize(
    "function",
    [lambda: np.random.rand(), lambda: np.save("a", 1), lambda: pytest.skip(), lambda: tf.Variable(1.0)],
)
def test_a_sealed_function_cannot_reach_what_has_side_effects(function):
    with pytest.raises(TypeError, match="side effects"):
        sealed(function)()


@tf.custom_gradient
def ignores_upstream(h):
    def backward(upstream):
        unused = 2 * upstream  # noqa: F841
        return tf.cos(h) * tf.ones_like(upstream)

    return tf.sin(h), backward


@tf.custom_gradient
def blocked(h):
    return h, lambda upstream: tf.zeros_like(upstream)


@tf.custom_gradient
def by_detour(h):
    def backward(upstream):
        scaled = upstream * tf.cos(h)
        result = scaled
        return result

    return tf.sin(h), backward


@both_ways
@pytest.mark.parametrize("verify", [False, True])
def test_ignoring_the_given_gradient_needs_no_replay(run, verify):
    [finding] = report_on(ignores_upstream, run, verify).findings
    assert (finding.cause, finding.severity) == ("wrong-gradient", "warning")
    assert finding.location.code.startswith("return tf.cos(h)")
    assert "`ignores_upstream` ignores" in finding.message


def test_zeros_and_detours_are_not_taken_for_ignoring():
    report = report_on(lambda h: blocked(h) + by_detour(h), verify=False)
    assert "wrong-gradient" not in [finding.cause for finding in report.findings]


def test_a_loss_that_is_given_one_may_ignore_it():
    w = tf.Variable([1.0, 2.0])
    with tapemagic.check(quiet=True):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(ignores_upstream(w * 2))
        tape.gradient(loss, w)
    assert [finding.severity for finding in tapemagic.last_report().findings] == ["note"]


@tf.custom_gradient
def half_deaf(h, k):
    def backward(upstream):
        for_h, nothing = upstream * k, tf.zeros_like(k)
        return for_h + nothing, h

    return h * k, backward


@pytest.mark.parametrize("second, count", [(tf.sin, 1), (lambda h: X, 0)])
def test_one_argument_may_ignore_it_unless_it_leads_to_a_source(second, count):
    findings = report_on(lambda h: half_deaf(h, second(h)), verify=False).findings
    assert ["for `k` ignores" in finding.message for finding in findings] == [True] * count
