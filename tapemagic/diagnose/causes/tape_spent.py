"""A second call on a tape that is not persistent."""

from tapemagic.diagnose.claims import Claim, Wording
from tapemagic.trace import Refusal

CODE = "tape-spent"


def claim(refusal: Refusal) -> Claim:
    wording = Wording(
        "the tape has already given its one gradient"
        if refusal.first_call
        else "the tape holds no recording",
        "a tape frees what it recorded at its first gradient call, unless it is persistent",
        "ask for all the sources in one call, or open the tape with `tf.GradientTape(persistent=True)`",
        (("the first call", refusal.first_call),) if refusal.first_call else (),
    )
    return Claim(CODE, "none", refusal.sources, refusal.line, wording)
