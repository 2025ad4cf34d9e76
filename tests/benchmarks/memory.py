"""Measures what checking costs in memory, each figure in a new kernel. From the repository's root:

uv run python -m tests.benchmarks.memory
"""

import sys

from tests.benchmarks import workloads
from tests.benchmarks.kernel import new_kernel

PEAK = "__import__('resource').getrusage(0).ru_maxrss"
UNITS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024


def peak_megabytes(workload, checked):
    with new_kernel() as kernel:
        kernel.prepare(workload)
        (kernel.check if checked else kernel.run)(workload.cell)
        return kernel.value(PEAK) / UNITS_PER_MB


def megabytes_after_loop(workload, steps):
    """Resident while the check still runs. The peak would hide growth below that of drawing the report."""
    with new_kernel() as kernel:
        kernel.prepare(workload._replace(steps=steps))
        kernel.check(f"{workload.cell}\nimport psutil\nresident = psutil.Process().memory_info().rss")
        return kernel.value("resident") / 1e6


def main():
    for name, workload in {"training": workloads.SMALL_LOOP, "no gradient": workloads.NO_GRADIENT}.items():
        short, long = (megabytes_after_loop(workload, steps) for steps in (1_000, 10_000))
        print(f"{name}: 10,000 steps take {long - short:.1f} MB more than 1,000 ({short:.0f} MB)")
    plain, checked = (peak_megabytes(workloads.RESNET, checked) for checked in (False, True))
    print(f"ResNet50 step: plain {plain:.0f} MB, checked / plain {checked / plain:.2f}")


if __name__ == "__main__":
    main()
