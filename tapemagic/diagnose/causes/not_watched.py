"""The tape did not watch the source, or began to watch it too late."""

from collections import defaultdict

from tapemagic.diagnose.claims import Claim, Scene, Wording, listed
from tapemagic.diagnose.flow import mask_of, members

CODE = "not-watched"


def find(scene: Scene, lost: int) -> int:
    flow = scene.flow
    return mask_of(
        position
        for position in members(lost)
        if flow.tracked_at[flow.source_nodes[position]] is None or _missed_use(scene, position) is not None
    )


def claims(scene: Scene, sources: int) -> list[Claim]:
    by_reason: dict[str, list[int]] = defaultdict(list)
    for position in members(sources):
        by_reason[_reason(scene, position)].append(position)
    return [
        scene.claim(CODE, "none", mask_of(group), _wording(scene, reason, group))
        for reason, group in by_reason.items()
    ]


def partly(scene: Scene, sources: int) -> list[Claim]:
    """Sources that have a gradient, but only from their uses after the watch."""
    late = [position for position in members(sources) if _missed_use(scene, position) is not None]
    return [scene.claim(CODE, "partial", mask_of(late), _wording(scene, "late", late))] if late else []


def _missed_use(scene: Scene, position: int) -> int | None:
    """A use that ran under the tape before the watch, and that nothing else put on the tape."""
    flow = scene.flow
    source = flow.source_nodes[position]
    if scene.nodes[source].watched_at is None:
        return None
    for use in flow.consumers[source]:
        node = scene.nodes[use]
        if (
            node.kind != "join"
            and flow.gets_gradient[use]
            and source in flow.carrying[use]
            and not flow.is_taped(use)
        ):
            return use
    return None


def _reason(scene: Scene, position: int) -> str:
    node = scene.nodes[scene.flow.source_nodes[position]]
    if node.watched_at is not None:
        return "late"
    if node.kind == "variable":
        return "manual" if node.trainable else "frozen"
    was_variable = any(scene.nodes[given].kind == "read" for given in node.inputs)
    return (
        "rebound"
        if was_variable and scene.assigned_name(node) == scene.trace.sources[position].name
        else "tensor"
    )


def _wording(scene: Scene, reason: str, positions: list[int]) -> Wording:
    names = scene.names(mask_of(positions))
    shown, node = listed(names), scene.nodes[scene.flow.source_nodes[positions[0]]]
    watch = f"`tape.watch({names[0] if len(names) == 1 and '/' not in names[0] else '...'})`"
    label = f"the tape is not watching {shown}"
    if reason == "late":
        use = _missed_use(scene, positions[0])
        line = None if use is None else scene.nodes[use].line
        return Wording(
            f"the tape begins to watch {shown} only after using it",
            "a tape records an op only if it is already watching one of the op's inputs",
            f"move {watch} to the top of the `with` block",
            (("used here, before the watch", line),) if line else (),
        )
    if reason == "rebound" and node.line:
        return Wording(
            f"{shown} is no longer a variable",
            "assigning to the name replaced the variable with a plain tensor, which a tape does not watch",
            f"update the variable in place: `{names[0]}.assign(...)` or `{names[0]}.assign_sub(...)`",
            (("the name is bound to a tensor here", node.line),),
        )
    if reason == "frozen":
        why = "a tape watches only trainable variables by itself, and this is not one"
        return Wording(
            label, why, f"ask only for `trainable_variables`; or make it trainable, or call {watch}"
        )
    if reason == "manual":
        why = "with `watch_accessed_variables=False` a tape watches nothing by itself"
    else:
        why = "a tape watches trainable variables by itself, but a plain tensor only when told to"
    return Wording(label, why, f"call {watch} at the top of the `with` block")
