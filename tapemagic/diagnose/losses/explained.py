"""The symptom of a fault in the loss."""

from tapemagic.diagnose.cause import Cause
from tapemagic.diagnose.claims import Claim


class StarvingCause(Cause):
    """A clipped or saturated loss starves the sources behind it. That is the same fault seen again."""

    explains = ("zero-gradient",)

    def is_symptom(self, other: Claim, own: Claim) -> bool:
        if (
            own.effect.severity == "note"
            or not (own.scene and other.shares_call(own))
            or other.layer != own.layer
        ):
            return False
        lines = [own.scene.line(own.scene.nodes[each]) for each in own.nodes]
        return any((line.filename, line.number) == (other.line.filename, other.line.number) for line in lines)
