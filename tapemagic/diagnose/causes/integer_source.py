"""The source is an integer, a bool or a string."""

from tapemagic.diagnose.claims import Claim, Scene, Wording, listed
from tapemagic.diagnose.flow import mask_of, members

CODE = "integer-source"


def find(scene: Scene, lost: int) -> int:
    nodes = {position: scene.nodes[scene.trace.sources[position].node] for position in members(lost)}
    return mask_of(
        position
        for position, node in nodes.items()
        if not node.real and node.dtype not in ("resource", "variant", "")
    )


def claim(scene: Scene, sources: int) -> Claim:
    names = scene.names(sources)
    first = scene.nodes[scene.trace.sources[members(sources)[0]].node]
    fix = "give it a floating type (write `3.0` for `3`, or pass `dtype=tf.float32`)"
    if not sources & scene.flow.at_targets(scene.flow.reach):
        fix = "leave it out of the sources; a counter should be made with `trainable=False`"
    wording = Wording(
        f"{listed(names)} {'has' if len(names) == 1 else 'have'} type `{first.dtype}`",
        "TensorFlow differentiates only with respect to floating and complex values",
        fix,
        (("made here", first.line),) if first.line else (),
    )
    return scene.claim(CODE, "none", sources, wording)
