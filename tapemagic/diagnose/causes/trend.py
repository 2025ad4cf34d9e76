"""The gradient vanishes or explodes: it shrinks or grows steadily along a chain."""

import dataclasses
import itertools
import math
from collections import defaultdict

from tapemagic import ops
from tapemagic.diagnose.claims import Claim, Effect, Scene, Wording
from tapemagic.report import ChainPoint
from tapemagic.trace import Readings

CODES = ("vanishing", "exploding")

_DECADES = 6
_FEWEST_LINKS = 4
_STEADY_SHARE = 0.7  # of the links go the same way
_MOST_POINTS = 120


def claim(scene: Scene, readings: Readings) -> Claim | None:
    path = _longest_path(scene)
    links = _links(scene, readings, path)
    if len(links) < _FEWEST_LINKS:
        return None
    sizes = [readings.backflow[index].received for index in links]
    # Going back: from the last link to the first.
    changes = [math.log10(earlier) - math.log10(later) for earlier, later in itertools.pairwise(sizes)]
    total = sum(changes)
    # A block's links need not all go one way, so long chains are judged in runs.
    stride = max(1, len(changes) // 12)
    runs = [sum(changes[start : start + stride]) for start in range(0, len(changes), stride)]
    is_steady = (
        sum(run * total > 0 for run in runs) >= _STEADY_SHARE * len(runs)
        and max(map(abs, changes)) < abs(total) / 2
    )
    if abs(total) <= _DECADES or not is_steady:
        return None
    # A solver that converges forgets its first rounds, and that is what it is for.
    faintest = min((norm for norm in readings.norms if norm is not None), default=0.0)
    if total < 0 and faintest > sizes[-1] / 10**_DECADES and not _has_weights(scene, path, links):
        return None

    first = scene.nodes[links[0]]
    places = {(scene.nodes[index].line, scene.nodes[index].scope) for index in links}
    in_time = len(places) < len(links) / 2 and _shares_weights(scene, links)
    # Links whose gradient has left the type's range are not measured, but they count.
    skipped = sum(scene.nodes[index].op == first.op and index < links[0] for index in path)
    unit = "step" if in_time else "layer"
    cause: Effect = "exploding" if total > 0 else "vanishing"
    fixes = {
        "vanishing": "use a gated cell (LSTM, GRU), an orthogonal recurrent kernel, or shorter sequences"
        if in_time
        else "use ReLU-like activations with a matching initialiser, residual connections, or normalisation",
        "exploding": "start from smaller or orthogonal weights, and clip the gradients (`clipnorm`)",
    }
    wording = Wording(
        f"its norm goes from {sizes[-1]:.2g} to {sizes[0]:.2g} on the way back through {len(links)} {unit}s",
        f"each {unit} multiplies the gradient by about {10 ** (total / len(changes)):.2g}, so the early ones "
        + ("swamp the rest" if total > 0 else "learn next to nothing"),
        fixes[cause],
        (("the chain begins here", first.line),) if first.line and first.line != scene.trace.line else (),
        # Shared weights still get a gradient from the last steps, so their norms look healthy.
        "the gradient vanishes on its way back through time" if in_time and total < 0 else None,
    )
    shown = sorted({*range(0, len(links), math.ceil(len(links) / _MOST_POINTS)), len(links) - 1})
    chain = tuple(
        ChainPoint(
            scope[-1]
            if (scope := scene.nodes[links[each]].scope) and not in_time
            else f"{unit} {skipped + each + 1}",
            sizes[each],
        )
        for each in shown
    )
    return dataclasses.replace(scene.claim(cause, cause, scene.flow.live[links[0]], wording), chain=chain)


def _longest_path(scene: Scene) -> list[int]:
    """Of those that the gradient travels, in forward order."""
    flow = scene.flow
    depth = [0] * len(scene.nodes)
    for index in range(len(depth)):
        if flow.live[index] and flow.gets_gradient[index]:
            depth[index] = 1 + max((depth[given] for given in flow.carrying[index]), default=0)
    path = []
    current = max(scene.trace.targets, key=depth.__getitem__, default=None)
    while current is not None and depth[current]:
        path.append(current)
        current = max(flow.carrying[current], key=depth.__getitem__, default=None)
    return path[::-1]


def _links(scene: Scene, readings: Readings, path: list[int]) -> list[int]:
    """The measured repeats of one op along the path."""
    by_op: dict[str, list[int]] = defaultdict(list)
    for index in reversed(path):
        if index in readings.backflow and 0 < readings.backflow[index].received < math.inf:
            by_op[scene.nodes[index].op].append(index)
    mixers = [found for op, found in by_op.items() if op in ops.MIXERS and len(found) >= _FEWEST_LINKS]
    return max(mixers or by_op.values(), key=len, default=[])[::-1]


def _has_weights(scene: Scene, path: list[int], links: list[int]) -> bool:
    """Whether the chain multiplies by a variable or a source along the way."""
    nodes = scene.nodes
    for index in path:
        if links[1] <= index <= links[-1] and nodes[index].op in ops.MIXERS | ops.SCALINGS:
            for given in nodes[index].inputs:
                while nodes[given].kind != "read" and nodes[given].op in ops.VIEWS and nodes[given].inputs:
                    given = nodes[given].inputs[0]
                if nodes[given].kind == "read" or scene.flow.own[given]:
                    return True
    return False


def _shares_weights(scene: Scene, links: list[int]) -> bool:
    return scene.flow.live[links[1]] == scene.flow.live[links[-2]]
