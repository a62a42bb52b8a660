"""From a formula and a data frame to design arrays."""

from .design import Design, build_design
from .encoder import Encoded, Encoder, Levels, Term

__all__ = ["Design", "Encoded", "Encoder", "Levels", "Term", "build_design"]
