def after_fit(s):
    yield ""
