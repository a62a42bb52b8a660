"""The compiled core, in the fastest build that this processor runs and STEADFIT_CORE allows."""

import importlib
import os
import sys

from . import _cpu

_limit = os.environ.get("STEADFIT_CORE")
if _cpu.runs_avx512_build() and _limit not in ("avx2", "baseline"):
    _build = "avx512"
elif _cpu.runs_avx2_build() and _limit != "baseline":
    _build = "avx2"
else:
    _build = "baseline"
sys.modules[__name__] = importlib.import_module(f"._core_{_build}", __package__)
