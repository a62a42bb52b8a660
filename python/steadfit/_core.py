"""The compiled core, in the fastest build that this processor runs."""

import importlib
import os
import sys

from . import _cpu

_avx2 = _cpu.runs_avx2_build() and os.environ.get("STEADFIT_CORE") != "baseline"
sys.modules[__name__] = importlib.import_module(
    "._core_avx2" if _avx2 else "._core_baseline", __package__
)
