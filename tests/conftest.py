import signal


def pytest_sessionstart():
    """A shell's background jobs start with Ctrl-C ignored, which would hang the tests of it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
