"""How often each calibration of the collinearity test rejects a true null, at a nominal 5%.

python bench/collinearity_size.py [--sets 2000] [--only WORD]
"""

import argparse
import zlib
from collections import defaultdict
from contextlib import suppress
from functools import partial

import numpy as np

import steadfit as sf
from collinearity_designs import DESIGNS, REFUSED

METHODS = ("bootstrap", "gaussian", "bonferroni", "asymptotic")
DRAWS = 199
ALLOWED = (0.015, 0.075)


def rejection_rates(name, sets):
    """A method that refuses the design has no entry."""
    rng, rejections = np.random.default_rng(zlib.crc32(name.encode())), defaultdict(list)
    critical_values = {}
    for seed in range(sets):
        fit, candidates = DESIGNS[name](rng)
        run = partial(sf.collinearity_test, fit, candidates, draws=DRAWS, seed=seed)
        try:
            test = run()
        except sf.InputError:
            continue
        rejections["bootstrap"].append(test.pvalue <= 0.05)
        for method in METHODS[1:]:
            # A formula's critical value depends on the number of candidates alone.
            key = method, seed if method == "gaussian" else test.tested
            with suppress(sf.InputError):
                if key not in critical_values:
                    critical_values[key] = run(method=method).critical_value(0.05)
                rejections[method].append(test.statistic > critical_values[key])
    # Now and then, weights look by chance as if they depended on the outcome.
    accepted = len(rejections.get("bootstrap", []))
    if (accepted > 0) if name in REFUSED else (accepted < 0.99 * sets):
        raise SystemExit(f"The test accepted {accepted} of {sets} data sets on: {name}")
    return {method: np.mean(rejected) for method, rejected in rejections.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=2000, help="data sets for each design")
    parser.add_argument("--only", default="", help="run the designs whose names hold this")
    options = parser.parse_args()

    print("| Outcome, candidates |", " | ".join(map(str.title, METHODS)), "|")
    print("|---|" + "--:|" * len(METHODS))
    misses = []
    for name in (name for name in DESIGNS if options.only in name):
        rates = rejection_rates(name, options.sets)
        cells = (f"{rates[m]:.1%}" if m in rates else "refused" for m in METHODS)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
        if rates and not ALLOWED[0] <= rates["bootstrap"] <= ALLOWED[1]:
            misses.append(name)
    if misses:
        raise SystemExit(f"The bootstrap is outside 1.5% to 7.5% on: {'; '.join(misses)}")


if __name__ == "__main__":
    main()
