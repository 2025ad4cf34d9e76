"""A step on the path ran while the tape was not recording."""

from tapemagic.diagnose.claims import Scene, Wording, listed, quoted

CODE = "outside-tape"

_WHEN = {
    "before": "before the tape opens",
    "before-reset": "before `tape.reset()`, which erases it from the tape",
    "paused": "while the tape is not recording",
    "after": "after the tape's `with` block has ended",
}


def describe(scene: Scene, index: int, sources: int) -> Wording:
    node, trace = scene.nodes[index], scene.trace
    name = scene.assigned_name(node)
    result = quoted(name, "this")
    when = (
        "in an earlier cell, where no tape records it"
        if node.inferred
        else _WHEN.get(node.timing, _WHEN["paused"])
    )
    why = (
        "a tape differentiates only what runs inside its `with` block, "
        f"so to the tape {quoted(name, 'the result')} "
        f"is a constant that has nothing to do with {listed(scene.names(sources))}"
    )
    function = (scene.line(node).function or "").rpartition(".")[2]
    if node.kind == "gradient":
        label = f"this `{node.op}` is taken {when}"
        fix = "nest two tapes, and make this call inside the outer tape's `with` block"
        return Wording(label, why, fix)
    if function in ("build", "__init__"):
        fix = f"keep only the variables in `{function}`, and compute {result} from them on every call"
    elif trace.stock_call:
        fix = f"compute {result} inside the model's `call` or the loss, so that it runs in every step"
    elif node.timing == "paused":
        fix = "move this line out of `stop_recording`, to where the tape records"
    elif node.timing == "before-reset":
        fix = f"compute {result} again after `tape.reset()`"
    elif node.inferred:
        fix = f"compute {result} again inside the `with tf.GradientTape()` block"
    elif scene.line(node).caller and function:
        fix = f"call `{function}` inside the `with tf.GradientTape()` block"
    else:
        fix = (
            f"move this line, and the steps from it to {scene.target}, "
            "inside the `with tf.GradientTape()` block"
        )
    return Wording(f"{result} is computed {when}", why, fix)
