"""Measures what checking costs in time. From the repository's root:

uv run python -m tests.benchmarks.speed [eager] [fit] [load] [resnet] [linear]
"""

import sys
import tempfile
import time
from statistics import median

from tests.benchmarks import workloads
from tests.benchmarks.kernel import new_kernel

ROUNDS = 5
EAGER = {"CNN": workloads.CNN, "MLP": workloads.MLP, "RNN": workloads.RNN}
PEERS = {
    "check_numerics": ("tf.debugging.enable_check_numerics()", "tf.debugging.disable_check_numerics()"),
    "dump": (
        "tf.debugging.experimental.enable_dump_debug_info({folder!r}, 'NO_TENSOR')",
        "tf.debugging.experimental.disable_dump_debug_info()",
    ),
}


def interleave(kernel, cell, rounds=ROUNDS):
    """Pairs of plain and checked seconds. The order alternates, so that drift favours neither."""
    for number in range(rounds):
        runners = (kernel.run, kernel.check)[:: -1 if number % 2 else 1]
        seconds = {runner: runner(cell) for runner in runners}
        yield seconds[kernel.run], seconds[kernel.check]


def summary(pairs):
    ratios = [checked / plain for plain, checked in pairs]
    return (
        f"plain {median(plain for plain, _ in pairs):.2f} s, "
        f"checked / plain {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    )


def peer_ratio(kernel, workload, start, stop):
    """The peers are slow, so they run a tenth of the steps, between two plain runs of as many."""
    kernel.run(f"steps = {workload.steps // 10}")
    before = kernel.run(workload.cell)
    with tempfile.TemporaryDirectory() as folder:
        seconds = kernel.run("\n".join([start.format(folder=folder), workload.cell, stop]))
    return 2 * seconds / (before + kernel.run(workload.cell))


def eager():
    for name, workload in EAGER.items():
        with new_kernel() as kernel:
            kernel.prepare(workload)
            print(f"{name}: {summary(list(interleave(kernel, workload.cell)))}")
            for peer, lines in PEERS.items():
                ratio = median(peer_ratio(kernel, workload, *lines) for _ in range(3))
                print(f"{name}: {peer} / plain {ratio:.1f}")


def fit():
    with new_kernel() as kernel:
        kernel.prepare(workloads.FIT)
        print(f"fit: {summary(list(interleave(kernel, workloads.FIT.cell)))}")


def load():
    seconds = []
    for _ in range(5):
        with new_kernel(load=False) as kernel:
            kernel.run("pass")
            seconds.append(kernel.run("%load_ext tapemagic"))
    print(f"%load_ext: {median(seconds):.2f} s")


def resnet():
    with new_kernel() as kernel:
        kernel.prepare(workloads.RESNET)
        cell = f"{workloads.RESNET.cell}ended = time.time()"
        kernel.run("import time")
        waits = []
        for _ in range(1 + ROUNDS):
            kernel.run(f"%%tapecheck\n{cell}")
            waits.append(time.time() - kernel.value("ended"))
        print(f"ResNet50: report {median(waits[1:]):.2f} s after the step, {waits[0]:.2f} s the first time")
        pairs = list(interleave(kernel, cell))
        print(f"ResNet50: {summary(pairs)}, {median(checked - plain for plain, checked in pairs):.2f} s more")


def linear():
    with new_kernel() as kernel:
        kernel.prepare(workloads.LONG_TAPE)
        kernel.check(workloads.LONG_TAPE.cell)
        for ops in (10_000, 100_000):
            kernel.run(f"steps = {ops}")
            pairs = list(interleave(kernel, workloads.LONG_TAPE.cell, 3))
            extra = median(checked - plain for plain, checked in pairs)
            print(f"{ops:,} ops on one tape: {extra:.2f} s more, {1e6 * extra / ops:.0f} µs an op")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (eager, fit, load, resnet, linear)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
