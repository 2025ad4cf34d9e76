"""Measures the cost on a host whose speed drifts. It needs POSIX signals. From the repository's root:

uv run python -m tests.benchmarks.turns WORKLOAD [WORKLOAD ...]

A plain and a checked kernel take short turns, so that both meet the same drift.
"""

import argparse
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from tests.benchmarks.kernel import new_kernel
from tests.benchmarks.speed import TRAINING

RUNS = 3
TURN_SECONDS = 0.04


class Player:
    def __init__(self, kernel, run):
        self.pid = kernel.value("__import__('os').getpid()")
        self.runs, self._turns, self._run = [], [], run

    def repeat(self, cell, done):
        while not done.is_set():
            start = time.perf_counter()
            self.runs.append((start, start + self._run(cell)))

    def take_turn(self):
        start = time.perf_counter()
        os.kill(self.pid, signal.SIGCONT)
        time.sleep(TURN_SECONDS)
        os.kill(self.pid, signal.SIGSTOP)
        self._turns.append((start, time.perf_counter()))

    def seconds(self):
        """Of a mean run, counting only its own turns. The last run went on after the turns had ended."""
        return mean(
            sum(max(0, min(end, stop) - max(start, go)) for go, stop in self._turns)
            for start, end in self.runs[:-1]
        )


def compare(workload):
    with new_kernel() as plain, new_kernel() as checked, ThreadPoolExecutor(2) as pool:
        plain.prepare(workload)
        checked.prepare(workload)
        checked.check(workload.cell)
        players, done = (Player(plain, plain.run), Player(checked, checked.check)), threading.Event()
        try:
            for each in players:
                os.kill(each.pid, signal.SIGSTOP)
            loops = [pool.submit(each.repeat, workload.cell, done) for each in players]
            while min(len(each.runs) for each in players) < RUNS and not any(each.done() for each in loops):
                for each in players:
                    each.take_turn()
        finally:
            done.set()
            for each in players:
                os.kill(each.pid, signal.SIGCONT)
        for each in loops:
            each.result()
    return [each.seconds() for each in players]


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # or a stopped kernel would stay behind
    parser = argparse.ArgumentParser(description="Measures the cost with two kernels that take turns.")
    parser.add_argument("workloads", nargs="+", choices=TRAINING)
    for name in parser.parse_args().workloads:
        plain, checked = compare(TRAINING[name])
        print(
            f"{name}: plain {plain:.2f} s, checked {checked:.2f} s, ratio {checked / plain:.2f}", flush=True
        )
