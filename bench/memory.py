"""The peak memory of a fit, measured in a fresh process on Linux."""

import subprocess
import sys
from pathlib import Path


def peak_over_input(model: str) -> float:
    """The rise of resident memory during a 1e6 × 20 fit, in sizes of X."""
    return float(subprocess.check_output([sys.executable, __file__, model]))


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


if __name__ == "__main__":
    import steadfit as sf
    from workloads import covariates, outcome_of

    X, eta = covariates(10**6, 20)
    outcome = outcome_of(sys.argv[1], eta)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = resident_bytes("VmRSS")
    getattr(sf.arrays, sys.argv[1])(X, *outcome)
    print((resident_bytes("VmHWM") - before) / X.nbytes)
