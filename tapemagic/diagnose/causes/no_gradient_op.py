"""An op on the path has no gradient."""

from tapemagic import ops
from tapemagic.diagnose.claims import Claim, Scene, Wording
from tapemagic.trace import Refusal

CODE = "no-gradient-op"

_UNREGISTERED = "TensorFlow has no gradient registered for `{}`, and raises `LookupError` when it meets one"
_UNREGISTERED_FIX = "build the step from ops that have gradients, or give it one with `tf.custom_gradient`"


def refused(refusal: Refusal) -> Claim:
    """A compiled function that holds such an op was called under a tape."""
    op, fix = refusal.type_name, _UNREGISTERED_FIX
    if op.startswith("Iterator"):
        fix = "keep `tf.data` out from under the tape: in place of `predict`, call the model itself"
    wording = Wording(
        f"`{op}` has no gradient",
        _UNREGISTERED.format(op),
        fix,
        message="the tape cannot differentiate this compiled code",
    )
    return Claim(CODE, "raises", (), refusal.line, wording)


def describe(scene: Scene, index: int, sources: int) -> Wording:
    node = scene.nodes[index]
    label = f"`{node.op}`{scene.place(node)} has no gradient"
    why = f"its result is flat between jumps, so a small change of its input does not move {scene.target}"
    if node.unregistered:
        why, fix = _UNREGISTERED.format(node.op), _UNREGISTERED_FIX
    elif ops.is_sampling(node.op):
        why = "a random draw is no differentiable function of the distribution's parameters"
        fix = (
            "reparameterise the draw (`mean + scale * noise`, or a Gumbel softmax), "
            "or weight the sample's log-probability as REINFORCE does"
        )
    elif node.op in ("ArgMax", "ArgMin", "TopKV2"):
        fix = "use `tf.nn.softmax` weights in place of the hard choice, and keep the hard one for metrics"
    elif node.op in ops.ROUNDINGS:
        fix = "pass the gradient straight through: `x + tf.stop_gradient(rounded - x)`"
    elif node.dtype == "bool":
        fix = "use a smooth step such as `tf.sigmoid(sharpness * (a - b))` in place of the comparison"
    elif node.op == "Cast":
        label = f"the cast to `{node.dtype}`{scene.place(node)} has no gradient"
        fix = "keep the value in a floating type; to round it, use `x + tf.stop_gradient(tf.round(x) - x)`"
    else:
        why = f"TensorFlow defines no gradient for this input of `{node.op}`"
        fix = "use a smooth stand-in for this op, or give it a gradient with `tf.custom_gradient`"
    return Wording(label, why, fix)
