"""The source is a slice, a copy or a twin of what the target was computed from."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tapemagic.diagnose.cause import Cause, Manual, Symptom
from tapemagic.diagnose.claims import NO_GRADIENT, Claim, Wording
from tapemagic.diagnose.flow.reach import mask_of, members
from tapemagic.diagnose.flow.scene import Scene
from tapemagic.diagnose.wording import naming
from tapemagic.diagnose.wording.prose import listed, quoted
from tapemagic.fixes import Fix, need, ran
from tapemagic.fixes.sources import originals
from tapemagic.source.modules import brief
from tapemagic.tf import ops
from tapemagic.trace import Node


class Match(NamedTuple):
    node: int  # the one that was meant
    how: Literal["view", "output", "copy", "recomputed", "twin"]


class WrongSource(Cause):
    code = "wrong-source"
    severity = "error"
    order = 11
    manual = Manual(
        Symptom.SOURCE,
        text="""
            The source is a slice, a copy or a twin of what the target was computed from. A tape follows
            tensors by identity. Cuts on the paths of the tensor that was meant are reported too.
        """,
        broken="""
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(w * x)
            gradient = tape.gradient(loss, w[0])  # <-
        """,
        remedy="Ask for the original, and slice the result.",
        mended="""
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(w * x)
            gradient = tape.gradient(loss, w)[0]
        """,
    )

    def examine(self, scene: Scene) -> Iterator[Claim]:
        matches = _matches(scene, scene.unexplained)
        scene.stand_ins = {position: match.node for position, match in matches.items()}
        by_kind: dict[str, list[int]] = defaultdict(list)
        for position, match in sorted(matches.items()):
            by_kind[match.how].append(position)
        for group in by_kind.values():
            yield self.claim(
                scene, NO_GRADIENT, mask_of(group), _wording(scene, group, matches), detail=matches
            )

    def fix(self, claim: Claim) -> Fix:
        scene = need(claim.scene)
        draft = ran.draft_of(scene.modules, scene.trace)
        for position in members(scene.mask(claim.sources)):
            match = claim.detail[position]
            need(match.how in ("view", "copy"))
            originals.use_original(draft, scene.trace, position, match.node)
        return draft.finish()


def _matches(scene: Scene, lost: int) -> dict[int, Match]:
    flow = scene.flow
    apart = members(lost & ~flow.at_targets(flow.reach))
    if not apart:
        return {}
    recipes = _recipes(scene)
    used = {recipes[index]: index for index in range(len(recipes)) if flow.feeds_target[index]}
    found = _twin_variables(scene, apart)
    for position in apart:
        source = scene.trace.sources[position]
        if match := _origin(scene, source.node):
            found[position] = match
        elif recipes[source.node] in used:
            found[position] = Match(used[recipes[source.node]], "recomputed")
        elif source.equal_to is not None and flow.feeds_target[source.equal_to]:
            found.setdefault(position, Match(source.equal_to, "copy"))
    return found


def _origin(scene: Scene, source: int) -> Match | None:
    """What the source was picked or copied from, if the target uses that."""
    pending, seen = [source], {source}
    while pending:
        node = scene.nodes[pending.pop()]
        if node.op in ops.VIEWS or node.kind in ("join", "exit", "stop", "read"):
            for given in node.inputs:
                if scene.nodes[given].real and given not in seen:
                    if scene.flow.feeds_target[given]:
                        return Match(given, "output" if scene.nodes[source].op == "call" else "view")
                    seen.add(given)
                    pending.append(given)
    return None


def _recipes(scene: Scene) -> list[int]:
    """Equal numbers for nodes that the same ops made from the same leaves."""
    numbers: dict[object, int] = {}
    found: list[int] = []
    for index, node in enumerate(scene.nodes):
        recipe: object = index
        if node.kind == "constant" and not scene.flow.own[index]:
            recipe = (node.shape, node.dtype) if node.real and node.size != 1 else None
        elif node.inputs:
            recipe = (node.op, node.shape, *(found[given] for given in node.inputs))
        found.append(numbers.setdefault(recipe, len(numbers)))
    return found


def _twin_variables(scene: Scene, apart: tuple[int, ...]) -> dict[int, Match]:
    """A second model of the same build, or a variable that was made again."""
    flow = scene.flow
    others = [
        index
        for index, node in enumerate(scene.nodes)
        if node.kind == "variable" and flow.feeds_target[index] and not flow.own[index]
    ]
    whole_model = not flow.at_targets(flow.reach)
    found = {}
    for position in apart:
        source = scene.nodes[flow.source_nodes[position]]
        for index in others:
            if _are_twins(source, scene.nodes[index], whole_model):
                found[position] = Match(index, "twin")
                others.remove(index)
                break
    return found if len(found) == len(apart) else {}


def _are_twins(one: Node, other: Node, whole_model: bool) -> bool:
    if (one.kind, one.shape, one.dtype) != (other.kind, other.shape, other.dtype):
        return False
    if one.name and other.name:
        same_role = (
            whole_model and "/" in one.name and one.name.rpartition("/")[2] == other.name.rpartition("/")[2]
        )
        return same_role or one.name == other.name
    return whole_model and one.line is not None and one.line == other.line


def _wording(scene: Scene, positions: list[int], matches: dict[int, Match]) -> Wording:
    match, names = matches[positions[0]], listed(scene.names(mask_of(positions)))
    source, other = scene.nodes[scene.flow.source_nodes[positions[0]]], scene.nodes[match.node]
    made = naming.expression(scene, source) or getattr(scene.statement(source), "value", None)
    viewed = originals.viewed(made) if match.how == "view" and isinstance(made, ast.expr) else None
    meant = quoted(scene.value_name(match.node) or brief(viewed), "the original")
    why = f"a tape follows tensors by identity, and {scene.target} was not computed from this one"
    related = tuple(
        (label, node.line)
        for label, node in (("the source is made here", source), ("the one in use is made here", other))
        if node.line
    )
    if match.how == "output":
        return Wording(
            f"{names} is an output of the same `tf.function` as {scene.target}",
            "to a tape outside it a compiled function is one op, and one output does not depend on another",
            "split the function in two, so that the source is an argument of the second, "
            "or move the tape inside it",
            related[:1],
        )
    if match.how == "view":
        fix = f"ask for the gradient with respect to {meant}, and slice or reshape the result"
        return Wording(f"{names} is a new tensor taken from {meant}", why, fix, related[:1])
    if match.how == "recomputed":
        fix = f"compute {scene.target} from {names} itself, in one forward pass"
        return Wording(f"{names} is computed twice, and {scene.target} uses the other one", why, fix, related)
    if match.how == "twin":
        label = f"{scene.target} uses other variables of the same shapes, such as {meant}"
        return Wording(
            label, why, "ask for the variables of the model that ran, and build that model only once", related
        )
    fix = f"make the tensor once, and use that same object for {scene.target} and as the source"
    return Wording(f"{scene.target} uses another tensor with the same values as {names}", why, fix, related)
