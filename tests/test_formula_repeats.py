"""Terms that learn from the data see the rows that frequencies and trials stand for."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from datasets import load, repeat_rows

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": np.arange(1.0, 21), "y": RNG.normal(size=20), "n": np.arange(20) ** 2})


@pytest.mark.parametrize(
    "right",
    [
        "scale(x)",
        "center(log(x))",
        "poly(x, 2)",
        "bs(x, df=5)",
        "cr(x, df=4)",
        "I(x > x.median())",
        "I(x - x[x > 5].mean())",
        "I(x / np.std(x))",
        "scale(center(x) ** 2)",
        "x + offset(center(x))",
    ],
)
def test_frequencies_equal_repeated_rows(right):
    counted = sf.ols(f"y ~ {right}", DATA, frequencies="n")
    repeated = sf.ols(f"y ~ {right}", repeat_rows(DATA, DATA.n))
    assert_allclose(counted.coef, repeated.coef, rtol=1e-7)
    assert_allclose(counted.predict(DATA[3:6]), repeated.predict(DATA[3:6]), rtol=1e-7)


def test_trials_count_in_a_standard_deviation():
    girls = load("MASS.menarche")
    per_year, per_sd = (
        sf.glm(f"Menarche ~ {age}", girls, family="binomial", trials="Total").coef[1]
        for age in ("Age", "scale(Age)")
    )
    assert_allclose(per_sd, per_year * girls.Age.repeat(girls.Total).std())


def test_past_the_limit_only_terms_that_count_rows_are_refused():
    many = DATA.n * 1e9
    with pytest.raises(sf.InputError, match="Write its constants out"):
        sf.ols("y ~ scale(x)", DATA, frequencies=many)
    for right in ("I(np.log(x) / np.log(2))", "I(x / x.max())", "bs(x, knots=[10])"):
        expected = sf.ols(f"y ~ {right}", DATA, frequencies="n").coef
        assert_allclose(sf.ols(f"y ~ {right}", DATA, frequencies=many).coef, expected)


def test_ranks_are_refused():
    with pytest.raises(sf.InputError, match="depends on the other rows"):
        sf.ols("y ~ I(x.rank())", DATA, frequencies="n")
