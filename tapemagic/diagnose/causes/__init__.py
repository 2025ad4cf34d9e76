"""One file for each cause, with its detection, wording and fix. `flow.py` finds the six kinds of cut."""

from collections.abc import Callable

from tapemagic.diagnose.causes import (
    bad_argument,
    integer_source,
    left_out,
    left_tensorflow,
    new_variable,
    no_gradient_op,
    no_sources,
    non_finite,
    not_watched,
    outside_tape,
    state_write,
    stop_gradient,
    tape_spent,
    trend,
    unknown,
    unused_source,
    wrong_source,
    zero_gradient,
)
from tapemagic.diagnose.claims import Scene, Wording

# Where one line cuts a path in several ways, the first of these is reported.
CUTS: dict[str, Callable[[Scene, int, int], Wording]] = {
    left_tensorflow.CODE: left_tensorflow.describe,
    new_variable.CODE: new_variable.describe,
    state_write.CODE: state_write.describe,
    stop_gradient.CODE: stop_gradient.describe,
    no_gradient_op.CODE: no_gradient_op.describe,
    outside_tape.CODE: outside_tape.describe,
}
CODES = (
    *CUTS,
    not_watched.CODE,
    integer_source.CODE,
    wrong_source.CODE,
    unused_source.CODE,
    no_sources.CODE,
    tape_spent.CODE,
    bad_argument.CODE,
    zero_gradient.CODE,
    non_finite.CODE,
    *trend.CODES,
    left_out.CODE,
    unknown.CODE,
)
