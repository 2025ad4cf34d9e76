"""The tape refuses what it was given."""

from tapemagic.diagnose.claims import Claim, Wording
from tapemagic.trace import Refusal

CODE = "bad-argument"

_ROLES = {"target": "the target", "source": "a source", "watch": "what `watch` was given"}


def claim(refusal: Refusal) -> Claim:
    role = _ROLES[refusal.what]
    if refusal.given == "keras-variable":
        label = f"{role} is a Keras variable"
        why = "a Keras 3 variable wraps a `tf.Variable`, and `watch` takes only tensors and `tf.Variable`s"
        fix = "drop the call, since trainable weights are watched anyway, or watch `variable.value`"
    elif refusal.given == "symbolic":
        label = f"{role} is a symbolic Keras tensor"
        why = "`model.input` and `layer.output` describe a model and hold no values"
        fix = "call the model on real data, and use that tensor or what the call returns"
    elif refusal.given == "none":
        label = f"{role} is None"
        why = "a function without `return` gives None, and so does an earlier gradient that was cut"
        fix = "return the value from the function that computes it, or mend the earlier gradient"
    else:
        label = f"{role} is a `{refusal.type_name}`, not a tensor"
        why = "a tape follows only TensorFlow tensors and variables"
        fix = "convert it with `tf.convert_to_tensor` first, watch that tensor, and compute from it"
        if refusal.what == "target":
            fix = "compute the target with TensorFlow ops, inside the `with` block"
    return Claim(
        CODE, "raises", (), refusal.line, Wording(label, why, fix, message="the tape rejects its argument")
    )
