"""The list of sources is empty."""

from tapemagic.diagnose.claims import Claim, Scene, Wording

CODE = "no-sources"


def claim(scene: Scene) -> Claim:
    count = sum(scene.flow.gets_gradient[index] for index in scene.trace.also_watched)
    if scene.trace.stock_call:
        why = (
            "the model has no trainable weights; "
            "in Keras 3, `trainable = False` takes effect even after `compile`"
        )
        fix = "set `model.trainable = True` before this call"
    elif count:
        why = (
            f"the tape saw {count} trainable variable{'s' * (count > 1)} behind {scene.target}, "
            "but the list has none; "
            "a Keras model creates its weights only when it is first called"
        )
        fix = "read `model.trainable_variables` after the forward pass"
    else:
        why = f"the list is empty, and the tape saw no trainable variable behind {scene.target} either"
        fix = "make the layers or variables trainable, and read `trainable_variables` after the forward pass"
    wording = Wording(
        "there is nothing to differentiate with respect to", why, fix, message="the list of sources is empty"
    )
    return scene.claim(CODE, "none", 0, wording)
