"""Too little memory is a MemoryError, oversized input is refused at once, and imports are lazy."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import steadfit as sf

# Raises the cap in steps until each call succeeds, so that each of its allocations fails once.
UNDER_A_CAP = """
import resource
import numpy as np
import steadfit as sf
from memory import resident_bytes

def calls(n):
    rng = np.random.default_rng(0)
    X, time, event = rng.normal(size=(n, 8)), rng.exponential(size=n), rng.random(n) < 0.5
    cox = lambda **options: sf.arrays.cox(X, time, event, threads=2, **options)
    fit, small = cox(), sf.arrays.logistic(X[:, :2], event, threads=2)
    return [
        lambda: cox().conf_int(),
        lambda: cox(cluster=np.arange(n) // 2).se,
        lambda: sf.logistic("y ~ x", {"x": time, "y": event}, threads=2).predict(kind="flac"),
        lambda: fit.survival(times=1).se,
        lambda: sf.select(fit).ranking.value,
        lambda: sf.scan(small, X[:, 2:]).estimate,
        lambda: sf.collinearity_test(small, X[:, 2:], draws=199).pvalue,
    ]

for call in calls(300):  # loads the modules
    call()
for call in calls(25_000):
    for room in range(0, 2**29, 3 * 2**20):
        resource.setrlimit(resource.RLIMIT_AS, (resident_bytes("VmSize") + room, -1))
        try:
            result = call()
            break
        except MemoryError:
            pass
        finally:
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    assert room > 0, "nothing failed"
    assert np.array_equal(result, call())
"""


def run_python(code, **environment):
    environment = os.environ | environment | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.isolated
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_failed_allocation_is_a_memory_error_and_the_process_lives_on():
    # Without these, freed memory stays with the process and the cap does not bite.
    malloc = {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_ARENA_MAX": "1"}
    # NumPy's OpenBLAS ends the process if a threaded product cannot allocate.
    run_python(UNDER_A_CAP, OPENBLAS_NUM_THREADS="1", **malloc)


@pytest.mark.isolated
def test_a_fit_from_arrays_loads_no_data_frame_library():
    run_python(
        "import sys, steadfit as sf\n"
        "str(sf.arrays.cox([1, 3, 2, 5], [1, 2, 3, 4], [1, 1, 1, 0], strata=[1, 1, 2, 2]))\n"
        "assert not {'pandas', 'formulaic', 'narwhals', 'scipy.stats'} & set(sys.modules)"
    )


def test_degrees_of_freedom_for_too_many_rows_and_clusters_are_refused():
    row = np.arange(60_000)
    fit = sf.arrays.ols(row < 40, np.sin(row), cluster=row // 2)
    assert np.isfinite(fit.predict_interval([0, 1])).all(axis=None)
    with pytest.raises(sf.InputError, match="60,000 rows over 30,000 clusters"):
        fit.predict_interval()


@pytest.mark.parametrize(
    ("formula", "message"),
    [("y ~ C(id)", "1,000,000 levels"), ("y ~ C(id // 1000) * C(id % 1000)", "columns")],
)
def test_an_identifier_as_a_factor_is_refused_before_its_columns_are_made(formula, message):
    data = pd.DataFrame({"id": np.arange(10**6), "y": 0.0})
    sf.ols("y ~ C(id % 2)", data[:9])  # loads the modules
    tracemalloc.start()
    try:
        with pytest.raises(sf.InputError, match=message):
            sf.ols(formula, data)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
