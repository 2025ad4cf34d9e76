"""Measures what checking costs in memory, each figure in a new kernel. From the repository's root:

uv run python -m tests.benchmarks.memory
"""

import sys

from tests.benchmarks import workloads
from tests.benchmarks.kernel import new_kernel

PEAK = "__import__('resource').getrusage(0).ru_maxrss"
UNITS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024


def peak_megabytes(workload, steps, checked=True):
    with new_kernel() as kernel:
        kernel.prepare(workload._replace(steps=steps))
        (kernel.check if checked else kernel.run)(workload.cell)
        return kernel.value(PEAK) / UNITS_PER_MB


def main():
    for name, workload in {"training": workloads.SMALL_LOOP, "no gradient": workloads.NO_GRADIENT}.items():
        short, long = (peak_megabytes(workload, steps) for steps in (1_000, 10_000))
        print(f"{name}: 10,000 steps peak {long - short:.1f} MB above 1,000 ({short:.0f} MB)")
    plain, checked = (peak_megabytes(workloads.RESNET, 1, checked) for checked in (False, True))
    print(f"ResNet50 step: plain {plain:.0f} MB, checked / plain {checked / plain:.2f}")


if __name__ == "__main__":
    main()
