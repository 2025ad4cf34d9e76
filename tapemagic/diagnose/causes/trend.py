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
    links = _links(scene, readings)
    if len(links) < _FEWEST_LINKS:
        return None
    sizes = [readings.backflow[index].received for index in links]
    # Going back: from the last link to the first.
    changes = [math.log10(earlier) - math.log10(later) for earlier, later in itertools.pairwise(sizes)]
    total = sum(changes)
    stride = max(
        1, len(changes) // 12
    )  # a block's links need not all go one way, so long chains are judged in runs
    runs = [sum(changes[start : start + stride]) for start in range(0, len(changes), stride)]
    is_steady = (
        sum(run * total > 0 for run in runs) >= _STEADY_SHARE * len(runs)
        and max(map(abs, changes)) < abs(total) / 2
    )
    if abs(total) <= _DECADES or not is_steady:
        return None

    first = scene.nodes[links[0]]
    in_time = len({(scene.nodes[index].line, scene.nodes[index].scope) for index in links}) < len(
        links
    ) / 2 and _shares_weights(scene, links)
    unit = "step" if in_time else "layer"
    cause: Effect = "exploding" if total > 0 else "vanishing"
    fixes = {
        "vanishing": "use a gated cell (LSTM, GRU), an orthogonal recurrent kernel, or shorter sequences"
        if in_time
        else "use ReLU-like activations with a matching initialiser, residual connections, or normalisation",
        "exploding": "start from smaller or orthogonal weights, and clip the gradients (`clipnorm`)",
    }
    wording = Wording(
        f"its norm goes from {sizes[-1]:.1e} to {sizes[0]:.1e} on the way back through {len(links)} {unit}s",
        f"each {unit} multiplies the gradient by about {10 ** (total / len(changes)):.2g}, so the early ones "
        + ("swamp the rest" if total > 0 else "learn next to nothing"),
        fixes[cause],
        (("the chain begins here", first.line),) if first.line and first.line != scene.trace.line else (),
    )
    shown = sorted({*range(0, len(links), math.ceil(len(links) / _MOST_POINTS)), len(links) - 1})
    chain = tuple(
        ChainPoint(
            scope[-1] if (scope := scene.nodes[links[each]].scope) and not in_time else f"{unit} {each + 1}",
            sizes[each],
        )
        for each in shown
    )
    return dataclasses.replace(scene.claim(cause, cause, scene.flow.live[links[0]], wording), chain=chain)


def _links(scene: Scene, readings: Readings) -> list[int]:
    """The repeats of one op along the longest path that the gradient travels, in forward order."""
    flow = scene.flow
    depth = [0] * len(scene.nodes)
    for index in range(len(depth)):
        if flow.live[index] and flow.gets_gradient[index]:
            depth[index] = 1 + max((depth[given] for given in flow.carrying[index]), default=0)
    by_op: dict[str, list[int]] = defaultdict(list)
    current = max(scene.trace.targets, key=depth.__getitem__, default=None)
    while current is not None and depth[current]:
        if current in readings.backflow and 0 < readings.backflow[current].received < math.inf:
            by_op[scene.nodes[current].op].append(current)
        current = max(flow.carrying[current], key=depth.__getitem__, default=None)
    mixers = [found for op, found in by_op.items() if op in ops.MIXERS and len(found) >= _FEWEST_LINKS]
    return max(mixers or by_op.values(), key=len, default=[])[::-1]


def _shares_weights(scene: Scene, links: list[int]) -> bool:
    return scene.flow.live[links[1]] == scene.flow.live[links[-2]]
