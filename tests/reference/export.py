"""Print one of the tests' data sets as CSV, for the R scripts: `python export.py survival.pbc`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from datasets import load

load(sys.argv[1]).to_csv(sys.stdout, index=False)
