"""The causes that the shape of the flow shows, without any number."""

from __future__ import annotations

import ast
import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from tapemagic import ops
from tapemagic.diagnose import intent
from tapemagic.diagnose.causes import (
    CUTS,
    integer_source,
    left_out,
    no_sources,
    not_watched,
    unknown,
    unused_source,
    wrong_source,
)
from tapemagic.diagnose.claims import Claim, Effect, Scene
from tapemagic.diagnose.flow import DISCRETE, GRADES, Cut, Flow, mask_of, members


def lost_sources(flow: Flow, nonzero: int) -> int:
    """Those that got None, or zeros that stand in for it."""
    live = flow.at_targets(flow.live)
    return mask_of(
        position
        for position, source in enumerate(flow.trace.sources)
        if source.got_none or (flow.trace.complete and not (live | nonzero) >> position & 1)
    )


def diagnose(scene: Scene, lost: int) -> list[Claim]:
    flow, trace = scene.flow, scene.trace
    if not trace.sources:
        return [no_sources.claim(scene)]
    if not trace.complete:
        return [unknown.claim(scene, lost)] if lost else []

    claims, meant = _about_sources(scene, lost)
    # No gradient can reach an integer, whatever lies on its paths.
    real = mask_of(position for position, each in enumerate(trace.sources) if scene.nodes[each.node].real)
    blamed, mended = _explain(flow, lost & real)
    if meant:
        again = Flow(trace, [meant.get(position, node) for position, node in enumerate(flow.source_nodes)])
        blamed += _explain(again, mask_of(meant) & ~again.at_targets(again.live))[0]
    suspicious = list(intent.suspicious_cuts(flow, mended))
    claims += cut_claims(scene, [*blamed, *_only(suspicious, lost & real)], "none")
    claims += cut_claims(scene, _unregistered(flow), "raises")
    claims += cut_claims(scene, _only(suspicious, real & ~lost), "partial")
    known = {cut.node for cut in blamed}
    for sources in (real & ~lost, real & lost):
        others = flow.cuts(trace.targets, sources, DISCRETE)
        chosen = [cut for cut in others if _is_users_choice(scene, cut)]
        claims += cut_claims(
            scene, [cut for cut in chosen if not (sources & lost and cut.node in known)], "deliberate"
        )

    explained = {name for claim in claims if claim.effect in ("none", "raises") for name in claim.sources}
    if rest := mask_of(
        position for position in members(lost) if trace.sources[position].name not in explained
    ):
        claims.append(unused_source.through_gradient(scene, rest) or unknown.claim(scene, rest))
    return claims + not_watched.partly(scene, real & ~lost) + left_out.claims(scene)


def cut_claims(scene: Scene, cuts: Iterable[Cut], effect: Effect) -> list[Claim]:
    """One claim for each cause and line, however often a loop ran it."""
    groups: dict[object, list[Cut]] = defaultdict(list)
    for cut in cuts:
        node = scene.nodes[cut.node]
        line = scene.line(node)
        layer = node.scope if node.in_stock_layer and cut.cause != "outside-tape" else ()
        groups[cut.cause, line.filename, line.number, layer].append(cut)
    claims = []
    for group in groups.values():
        mask, cause = 0, group[0].cause
        for cut in group:
            mask |= cut.sources
        # A comparison or a bitcast beside another cut is mostly a library's doing, so the other one speaks.
        nodes = sorted(
            dict.fromkeys(cut.node for cut in group),
            key=lambda index: scene.nodes[index].dtype == "bool" or scene.nodes[index].op == "Bitcast",
        )
        wording = CUTS[cause](scene, nodes[0], mask)
        if effect == "deliberate":
            has_others = mask & scene.flow.at_targets(scene.flow.live)
            excuse = "Other paths carry a gradient" if has_others else "Another cut is the likelier fault"
            why = f"{wording.why}. {excuse}, and nothing suggests that this path should carry one"
            wording = dataclasses.replace(
                wording, why=why, fix=f"nothing, if that is meant. If not, {wording.fix}"
            )
        claims.append(scene.claim(cause, effect, mask, wording, nodes, _runs(scene, nodes)))
    return claims


def _about_sources(scene: Scene, lost: int) -> tuple[list[Claim], dict[int, int]]:
    """Each source gets the first of these causes that holds."""
    claims = []
    if integers := integer_source.find(scene, lost):
        claims.append(integer_source.claim(scene, integers))
    rest = lost & ~integers
    meant = wrong_source.find(scene, rest)
    claims += wrong_source.claims(scene, meant)
    rest &= ~mask_of(meant)
    unwatched = not_watched.find(scene, rest)
    claims += not_watched.claims(scene, unwatched)
    if unused := unused_source.find(scene, rest & ~unwatched):
        claims.append(unused_source.claim(scene, unused))
    return claims, {position: match.node for position, match in meant.items()}


def _explain(flow: Flow, lost: int) -> tuple[list[Cut], list[int]]:
    """The cuts on each lost source's plainest paths, and the flow as it would be without them."""
    cuts: list[Cut] = []
    mended = flow.live
    for grade in GRADES if lost else ():
        reach = flow.forward(grade)
        if found := lost & flow.at_targets(reach):
            cuts += flow.cuts(flow.trace.targets, found, grade)
            mended = [mask | (more & found) for mask, more in zip(mended, reach, strict=True)]
            lost &= ~found
    return cuts, mended


def _unregistered(flow: Flow) -> Iterator[Cut]:
    """The backward pass raises at such an op, even where no source lies behind it."""
    if flow.trace.sources[0].got_none is None:
        for index, node in enumerate(flow.nodes):
            if node.unregistered and flow.gets_gradient[index] and flow.is_taped(index):
                yield Cut("no-gradient-op", index, flow.reach[index] or flow.at_targets(flow.reach))


def _only(cuts: Iterable[Cut], sources: int) -> list[Cut]:
    return [cut._replace(sources=cut.sources & sources) for cut in cuts if cut.sources & sources]


def _is_users_choice(scene: Scene, cut: Cut) -> bool:
    """Masks, and what a library does inside one of its functions, deserve not even a note."""
    node = scene.nodes[cut.node]
    if node.line is None or (node.in_stock_layer and cut.cause != "outside-tape") or node.dtype == "bool":
        return False
    if node.kind not in ("op", "stop") or cut.cause == "outside-tape" or node.inferred:
        return True
    statement = scene.statement(node)
    words = ast.unparse(statement).lower().replace("_", "") if statement else ""
    return node.op.lower() in words or (ops.is_sampling(node.op) and "random" in words)


def _runs(scene: Scene, nodes: list[int]) -> int:
    """One run of a line may make several nodes, but no two with the same op on the same variable."""
    kinds: Counter[object] = Counter()
    for index in nodes:
        node = scene.nodes[index]
        if not node.repeat:
            origin = scene.flow.reach[index] if node.kind in ("read", "exit") or node.inferred else node.shape
            kinds[node.op, node.line, node.scope, origin] += 1
    return max(1, *kinds.values(), *(scene.nodes[index].runs for index in nodes))
