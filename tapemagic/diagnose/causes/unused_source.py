"""The source plays no part in the target."""

from tapemagic import ops
from tapemagic.diagnose.claims import Claim, Scene, Wording, listed

CODE = "unused-source"


def find(scene: Scene, lost: int) -> int:
    return 0 if _has_gap(scene) else lost & ~scene.flow.at_targets(scene.flow.reach)


def claim(scene: Scene, sources: int) -> Claim:
    flow, names = scene.flow, listed(scene.names(sources))
    dead_ends = [
        node
        for index, node in enumerate(scene.nodes)
        if flow.reach[index] & sources and not flow.consumers[index] and node.line and node.inputs
    ]
    label = f"{scene.target} does not depend on {names}"
    why = f"no recorded value travels from there to {scene.target}, so there is nothing to differentiate"
    for node in dead_ends:
        if node.op == "TensorListSetItem" and node.line and scene.call(node, "write"):
            fix = "keep the result: `array = array.write(...)`"
            related = (("in a graph `write` returns a new array, and this one is dropped", node.line),)
            return scene.claim(CODE, "none", sources, Wording(label, why, fix, related))
    last = [node.line for node in dead_ends if node.op == "call" and node.line][:1]
    fix = f"use it in {scene.target}, or leave it out of the sources (for a layer, set `trainable = False`)"
    return scene.claim(
        CODE, "none", sources, Wording(label, why, fix, tuple(("last used here", line) for line in last))
    )


def through_gradient(scene: Scene, sources: int) -> Claim | None:
    """A Jacobian is recorded as depending on all that its own target did. The tape knows better."""
    flow = scene.flow
    for index, node in enumerate(scene.nodes):
        if node.kind == "gradient" and flow.gets_gradient[index] and flow.live[index] & sources == sources:
            wording = Wording(
                f"{scene.target} does not depend on {listed(scene.names(sources))}",
                "it comes from a derivative that is constant in this source, as that of a linear function is",
                'pass `unconnected_gradients="zero"` if zero is the answer that you expect',
                (("the derivative is taken here", node.line),) if node.line else (),
            )
            return scene.claim(CODE, "none", sources, wording)
    return None


def _has_gap(scene: Scene) -> bool:
    """Whether the target holds a value whose origin is not known, so that absence proves nothing."""
    for index, node in enumerate(scene.nodes):
        if scene.flow.feeds_target[index] and node.real and not node.inputs and node.line:
            is_forgotten = node.kind == "tensor" and node.op != "Placeholder"
            if is_forgotten or (
                node.kind == "constant" and not scene.modules[node.line.filename].text(node.line.number)
            ):
                return True
    ends = [scene.nodes[target] for target in scene.trace.targets]
    while ends and all(node.op in ops.COPIES and node.inputs for node in ends):
        ends = [scene.nodes[node.inputs[0]] for node in ends]
    return all(node.kind in ("tensor", "constant") and not node.op for node in ends)
