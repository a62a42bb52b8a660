"""The collinearity test on a 5,000 × 400,000 int8 memory map (2 GB): its memory and its time.

Linux only: memory is the process's anonymous resident set, which leaves out the mapped file.
"""

import argparse
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import steadfit as sf

ROWS, COLUMNS, PATTERNS = 5_000, 400_000, 64
ALLOWED_MEGABYTES = 500


def write_genotypes(path, rng):
    """Each row is a different window on one of a few long random sequences."""
    sequences = rng.binomial(2, 0.1, (PATTERNS, 2 * COLUMNS)).astype(np.int8)
    with path.open("wb") as file:
        for place in rng.choice(PATTERNS * COLUMNS, ROWS, replace=False):
            file.write(sequences[place % PATTERNS, place // PATTERNS :][:COLUMNS])
    return np.memmap(path, np.int8, "r", shape=(ROWS, COLUMNS))


def allocated_megabytes():
    status = Path("/proc/self/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status)[1]) * 1024 / 1e6


def measure(fit, candidates, draws):
    """The seconds taken, and the peak memory of the whole process."""
    started, peak = time.perf_counter(), 0
    with ThreadPoolExecutor(1) as pool:
        test = pool.submit(sf.collinearity_test, fit, candidates, draws=draws)
        while not test.done():
            peak = max(peak, allocated_megabytes())
            time.sleep(0.005)
    assert test.result().tested == candidates.shape[1]
    return time.perf_counter() - started, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=199)
    draws, rng = parser.parse_args().draws, np.random.default_rng(0)
    fit = sf.arrays.logistic(rng.normal(size=(ROWS, 2)), rng.random(ROWS) < 0.2)
    print("| Candidates | Draws | Seconds | Peak memory, MB |\n|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        genotypes = write_genotypes(Path(folder) / "genotypes", rng)
        for k, m in ((100_000, draws), (200_000, draws), (COLUMNS, draws), (10_000, 9999)):
            seconds, peak = measure(fit, genotypes[:, :k], m)
            print(f"| {k:,} | {m:,} | {seconds:.1f} | {peak:.0f} |", flush=True)
            assert peak < ALLOWED_MEGABYTES


if __name__ == "__main__":
    main()
