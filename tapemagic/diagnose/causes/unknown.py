"""There is no gradient, and the evidence does not say why."""

from tapemagic.diagnose.claims import Claim, Scene, Wording, listed

CODE = "unknown"


def claim(scene: Scene, sources: int) -> Claim:
    flow, names = scene.flow, listed(scene.names(sources))
    # Nodes come in the order they ran, so the first that a gradient gets to is the farthest back.
    reached = [node.line for index, node in enumerate(scene.nodes) if flow.gets_gradient[index] and node.line]
    fix = "put the whole computation, from the sources to the gradient call, in one checked cell"
    if not scene.trace.complete:
        why = "the tape recorded before the check began, so its ops were not seen"
    elif sources & flow.at_targets(flow.live):
        why = (
            f"every recorded step from {names} to {scene.target} looks differentiable, yet the tape gave None"
        )
        fix = "ask for the gradient of values along the way, to find where it ends"
    else:
        why = (
            f"no recorded path leads from {names} to {scene.target}, "
            f"but {scene.target} holds a value whose origin was not seen"
        )
    related = tuple(("the gradient gets back as far as here", line) for line in reached[:1])
    return scene.claim(CODE, "none", sources, Wording("the cause is not known", why, fix, related))
