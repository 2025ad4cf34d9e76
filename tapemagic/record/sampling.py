"""Which steps are measured op by op even when nothing looks wrong."""

_EARLY = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)


def is_sampled(step: int) -> bool:
    """Dense at first, then each power of two, so the last sample lies in the second half of any run."""
    return step.bit_count() == 1 or step in _EARLY
