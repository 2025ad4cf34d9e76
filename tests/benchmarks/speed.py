"""Measures what checking costs in time. From the repository's root:

uv run python -m tests.benchmarks.speed [--no-peers] [PART ...]
"""

import argparse
import tempfile
import time
from statistics import median

from tests.benchmarks import workloads
from tests.benchmarks.kernel import new_kernel

ROUNDS = 5
TRAINING = {
    "cnn": workloads.CNN,
    "mlp": workloads.MLP,
    "rnn": workloads.RNN,
    "fit": workloads.FIT,
    "fit-untuned": workloads.FIT_UNTUNED,
    "numpy-loop": workloads.REPLAY_MEMORY,
    "xla": workloads.XLA,
}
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
    """Noise only ever adds time, so the fastest checked run is set against the fastest plain one."""
    plain, checked = map(min, zip(*pairs, strict=True))
    ratios = [checked / plain for plain, checked in pairs]
    return (
        f"plain {plain:.2f} s, checked {checked:.2f} s, ratio {checked / plain:.2f} "
        f"(single pairs {min(ratios):.2f} to {max(ratios):.2f})"
    )


def peer_ratio(workload, start, stop):
    """A debugger sees only the graphs that are traced while it is on, so it gets a kernel of its own.

    The peers are slow, so they run a tenth of the steps.
    """
    shorter = workload._replace(steps=workload.steps // 10)
    with new_kernel(load=False) as kernel, tempfile.TemporaryDirectory() as folder:
        kernel.prepare(shorter)
        plain = min(kernel.run(shorter.cell) for _ in range(3))
        try:
            kernel.run(start.format(folder=folder))
            kernel.prepare(shorter)
            ratio = min(kernel.run(shorter.cell) for _ in range(3)) / plain
        except AssertionError:
            return "does not run"
        kernel.run(stop)
    return f"ratio {ratio:.1f}"


def training(name, with_peers):
    workload = TRAINING[name]
    with new_kernel() as kernel:
        kernel.prepare(workload)
        pairs = list(interleave(kernel, workload.cell))
    print(f"{name}: {summary(pairs)}; the first check took {pairs[0][1]:.2f} s", flush=True)
    for peer, lines in PEERS.items() if with_peers else ():
        print(f"{name} under {peer}: {peer_ratio(workload, *lines)}", flush=True)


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
    others = {part.__name__: part for part in (load, resnet, linear)}
    groups = {"training": list(TRAINING), "eager": ["cnn", "mlp", "rnn"]}
    known = [*groups, *TRAINING, *others]
    parser = argparse.ArgumentParser(description="Measures what checking costs in time.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(known)}; all by default")
    parser.add_argument("--no-peers", action="store_true", help="leave TensorFlow's two debuggers out")
    options = parser.parse_args()
    if unknown := set(options.parts).difference(known):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for part in options.parts or ["training", *others]:
        for chosen in groups.get(part, [part]):
            if chosen in others:
                others[chosen]()
            else:
                training(chosen, not options.no_peers)
