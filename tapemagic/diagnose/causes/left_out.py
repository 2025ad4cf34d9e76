"""A trainable variable affects the target, but is not among the sources."""

from tapemagic.diagnose.claims import Claim, Scene, Wording

CODE = "left-out"


def claims(scene: Scene) -> list[Claim]:
    flow, trace = scene.flow, scene.trace
    if not any(scene.nodes[index].trainable for index in flow.source_nodes):
        return []  # a gradient with respect to an input is not meant to train anything
    # One that is made from a source, or written from one while the tape records, is a buffer, not a weight.
    buffers = {
        node.inputs[0]
        for node in scene.nodes
        if node.kind == "read"
        for write in node.inputs[1:]
        if flow.reach[write]
        and (scene.nodes[write].timing == "recorded" or scene.nodes[write].kind == "create")
    }
    names = tuple(
        watched_name(scene, index)
        for index in trace.also_watched
        if scene.nodes[index].trainable and flow.gets_gradient[index] and index not in buffers
    )
    if not names:
        return []
    wording = Wording(
        "this call does not ask for every variable that has a gradient",
        "a variable that is not a source is never trained; "
        "Keras 3 leaves a bare `tf.Variable` out of `trainable_variables`",
        "nothing, if that is meant. If not, add it to the sources, or create it with `self.add_weight`",
    )
    return [Claim(CODE, "left-out", names, trace.line, wording)]


def watched_name(scene: Scene, index: int) -> str:
    node = scene.nodes[index]
    return node.name or (node.line and scene.assigned_name(node)) or f"variable of shape {node.shape}"
