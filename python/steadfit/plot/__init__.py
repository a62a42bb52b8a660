"""Figures. Each draws on the matplotlib axes `ax`, or in a new figure, and returns the axes."""

from .._extras import needs_extra

with needs_extra("plot"):
    from ._forest import forest
    from ._profile import profile

__all__ = ["forest", "profile"]
