import signal
import sys

import pytest


def pytest_sessionstart():
    """A shell's background jobs start with Ctrl-C ignored, which would hang the tests of it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def close_figures():
    """Matplotlib warns once 20 are open, which would fail whichever test drew next."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
