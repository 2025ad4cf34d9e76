"""What a value is, as far as the ops that made it tell."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from tapemagic.diagnose.flow.reach import Flow
from tapemagic.tf import ops
from tapemagic.trace import Node

Nodes = Sequence[Node]

ADDS = frozenset({"Add", "AddV2"})
PRODUCTS = frozenset({"Mul", "MulNoNan"})
QUOTIENTS = ops.SCALINGS - PRODUCTS
TOTALS = frozenset({"Mean", "Sum"})
_LINEAR = ops.SUMS | ops.SCALINGS | ops.SELECTS | TOTALS | {"Neg"}
_POOLS = frozenset({"Mean", "Max", "MaxPool", "AvgPool"})
_GATHERING = frozenset({"Pack", "ConcatV2"})
# They leave a score unbounded, or let it be negative.
_LOOSE_ACTIVATIONS = frozenset({"Relu", "LeakyRelu", "Elu", "Selu", "Tanh"})
_DEPTH = 8  # of arithmetic between a layer's product and its output


def is_view(node: Node) -> bool:
    """Whether it only hands on, picks or rearranges the values of other nodes."""
    is_variable = node.kind == "read" or node.op.startswith("Resource")
    return bool(node.inputs) and not is_variable and (node.kind == "join" or node.op in ops.VIEWS)


def viewed(nodes: Nodes, node: Node) -> list[int]:
    """A view's inputs, without its axes and indices."""
    if node.kind == "join" or node.op in _GATHERING:
        return [each for each in node.inputs if nodes[each].real or not node.real]
    return [node.inputs[-1 if node.op == "Split" else 0]]


def behind(nodes: Nodes, start: int, step: Callable[[Node], Iterable[int]]) -> set[int]:
    """Walks back through views, and wherever `step` gives inputs. Gives the nodes at which it ends."""
    ends, seen, pending = set(), {start}, [start]
    while pending:
        index = pending.pop()
        node = nodes[index]
        earlier = viewed(nodes, node) if is_view(node) else list(step(node))
        if not earlier:
            ends.add(index)
        pending += [each for each in earlier if each not in seen]
        seen.update(earlier)
    return ends


def origins(nodes: Nodes, index: int) -> set[int]:
    """The nodes that computed the values which this one holds."""
    return behind(nodes, index, lambda _: ())


def origin(nodes: Nodes, index: int) -> int:
    """The one node that computed them, or else this one."""
    found = origins(nodes, index)
    return found.pop() if len(found) == 1 else index


def uses(flow: Flow, index: int) -> Iterator[tuple[int, int]]:
    """Each node that computes with this value on the way to the target, and the view that it takes."""
    seen, pending = {index}, [index]
    while pending:
        given = pending.pop()
        for each in flow.consumers[given]:
            if flow.feeds_target[each] and not is_view(flow.nodes[each]):
                yield each, given
            elif flow.feeds_target[each] and each not in seen:
                seen.add(each)
                pending.append(each)


def carries(flow: Flow, index: int) -> bool:
    """Whether a gradient passes through this node, from the target to a source."""
    return flow.gets_gradient[index] and bool(flow.live[index])


def adds_to_target(flow: Flow, start: int) -> bool:
    """Whether it is only weighted and summed from here on, until one number is left."""
    seen, pending = {start}, [start]
    while pending:
        later = {use for use, _ in uses(flow, pending.pop()) if flow.gets_gradient[use]} - seen
        if any(flow.nodes[each].op not in _LINEAR and flow.nodes[each].size != 1 for each in later):
            return False
        seen |= later
        pending += later
    return True


def other_input(node: Node, given: int) -> int:
    return node.inputs[0] if node.inputs[-1] == given else node.inputs[-1]


def without_scalar(nodes: Nodes, node: Node, among: Iterable[str]) -> int | None:
    """For one of these ops between a tensor and a single number, the tensor."""
    if node.op not in among or len(node.inputs) != 2:
        return None
    first, second = node.inputs
    if nodes[second].shape == ():
        return first
    return second if nodes[first].shape == () and node.op not in QUOTIENTS else None


def is_weight(nodes: Nodes, index: int) -> bool:
    return all(
        nodes[each].kind in ("read", "variable") or nodes[each].op == "ResourceGather"
        for each in origins(nodes, index)
    )


def is_looked_up(nodes: Nodes, index: int) -> bool:
    """Whether it holds rows of a variable, as an embedding gives them."""
    node = nodes[index]
    while is_view(node) and "Gather" not in node.op:
        node = nodes[viewed(nodes, node)[0]]
    return "Gather" in node.op and is_weight(nodes, index)


def squashing(nodes: Nodes, index: int) -> str | None:
    """ "softmax" or "sigmoid" where this node is that function, as an op or written out."""
    node = nodes[index]
    if node.op in ("Softmax", "Sigmoid"):
        return node.op.lower()
    if node.op not in QUOTIENTS or len(node.inputs) != 2:
        return None
    above, below = (origin(nodes, each) for each in node.inputs)
    if nodes[above].op == "Exp" and is_normalised(nodes, node):
        return "softmax"
    exponential = without_scalar(nodes, nodes[below], ADDS)
    is_logistic = nodes[above].shape == () and exponential is not None and nodes[exponential].op == "Exp"
    return "sigmoid" if is_logistic else None


def is_normalised(nodes: Nodes, node: Node) -> bool:
    """Whether it divides a tensor by that tensor's own sum."""
    if node.op not in QUOTIENTS or len(node.inputs) != 2:
        return False
    above, below = (origin(nodes, each) for each in node.inputs)
    total = nodes[below]
    return total.op == "Sum" and bool(total.inputs) and origin(nodes, total.inputs[0]) == above


def squashed_by(nodes: Nodes, index: int) -> int | None:
    """Where all of a value is probabilities, the last softmax or sigmoid that made some of them."""

    def bounded(node: Node) -> Iterable[int]:
        limited = without_scalar(nodes, node, ("Maximum", "Minimum"))
        if limited is not None:
            return [limited]
        return node.inputs[:1] if node.op in _POOLS or node.op == "ClipByValue" else ()

    found = behind(nodes, index, bounded)
    return max(found) if all(squashing(nodes, each) for each in found) else None


def raw_score(nodes: Nodes, index: int) -> int | None:
    """Where a value is a layer's output that nothing keeps between 0 and 1, the node that made it."""
    found = behind(nodes, index, lambda node: node.inputs[:1] if node.op in _POOLS else ())

    def is_raw(each: int) -> bool:
        node = nodes[each]
        if node.op in _LOOSE_ACTIVATIONS and node.inputs:
            return _is_linear(nodes, node.inputs[0], _DEPTH)
        return node.op == "LogSoftmax" or _is_linear(nodes, each, _DEPTH)

    return max(found) if all(map(is_raw, found)) else None


def is_layer_output(nodes: Nodes, index: int) -> bool:
    """Whether the value is what a dense, convolution or normalising layer gives before any activation."""
    return _is_linear(nodes, index, _DEPTH)


def _is_linear(nodes: Nodes, index: int, depth: int) -> bool:
    node = nodes[origin(nodes, index)]
    if not depth or not node.inputs:
        return False

    def is_free(each: int) -> bool:
        return is_weight(nodes, each) or _is_linear(nodes, each, depth - 1)

    if node.op == "BiasAdd" or node.op.startswith("FusedBatchNorm"):
        return True
    if node.op in ops.MIXERS or node.op == "Conv2DBackpropInput":
        # Probabilities times a table of them, as in a noise model, are probabilities again.
        return any(map(is_free, node.inputs)) and not any(_is_mixture(nodes, each) for each in node.inputs)
    if node.op == "Sum":
        return _is_linear(nodes, node.inputs[0], depth - 1)
    if node.op in ops.SELECTS:  # as Dropout does
        return _is_linear(nodes, node.inputs[1], depth - 1)
    if node.op in ops.SUMS:
        # Adding a plain number is how people map scores into a range, as a hard sigmoid does.
        biases = [each for each in node.inputs if is_weight(nodes, each)]
        rest = [each for each in node.inputs if each not in biases]
        return all(nodes[each].shape != () for each in rest) and any(
            _is_linear(nodes, each, depth - 1) or (biases and _is_weighted(nodes, each)) for each in rest
        )
    if node.op in PRODUCTS:
        is_square = len({origin(nodes, each) for each in node.inputs}) == 1
        is_dot = all(is_looked_up(nodes, each) for each in node.inputs)
        return not is_square and (is_dot or any(_is_linear(nodes, each, depth - 1) for each in node.inputs))
    scaled = without_scalar(nodes, node, QUOTIENTS)
    return scaled is not None and _is_linear(nodes, scaled, depth - 1)


def _is_mixture(nodes: Nodes, index: int) -> bool:
    """Whether it is made of probabilities alone."""

    def parts(node: Node) -> Iterable[int]:
        is_mixing = node.op in ops.MIXERS or node.op in PRODUCTS or node.op in ADDS or node.op in TOTALS
        return [each for each in node.inputs if is_mixing and nodes[each].real and nodes[each].shape != ()]

    return all(squashing(nodes, each) for each in behind(nodes, index, parts))


def _is_weighted(nodes: Nodes, index: int) -> bool:
    node = nodes[origin(nodes, index)]
    return (node.op in PRODUCTS or node.op in ops.MIXERS) and any(
        is_weight(nodes, each) for each in node.inputs
    )
