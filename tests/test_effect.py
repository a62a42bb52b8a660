"""Effects at chosen values equal the coefficients of refits that have them as coefficients."""

from functools import partial

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import steadfit as sf
from datasets import load

NUMBERS = ["estimate", "se", "lower", "upper", "pvalue"]
MODELS = {
    "cox": lambda rhs, d, **kw: sf.cox(f"Surv(start, stop, event) ~ {rhs}", d, **kw),
    "logistic": lambda rhs, d, **kw: sf.logistic(f"case ~ {rhs}", d, **kw),
    "poisson": lambda rhs, d, **kw: sf.glm(
        f"visits ~ {rhs} + offset(shift)", d, family="poisson", **kw
    ),
    "ols": lambda rhs, d, **kw: sf.ols(f"level ~ {rhs}", d, **kw),
}


@pytest.fixture
def data():
    return load("simulated.outcomes").join(load("simulated.survival")[["start", "stop", "event"]])


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_interaction_equals_a_refit_with_the_modifier_shifted(model, clustered, data):
    options = {"cluster": np.arange(len(data)) % 20} if clustered else {}
    fit = MODELS[model]("treated * z + x", data, **options)
    found = sf.effect(fit, "treated", at={"z": [0.5, 3]}, level=0.9)
    assert list(found) == ["treated", "z", *NUMBERS]
    for k, z in enumerate([0.5, 3]):
        refit = MODELS[model]("treated * z + x", data.assign(z=data.z - z), **options)
        expected = refit.table(level=0.9).loc["treated", NUMBERS]
        assert_allclose(found.loc[k, NUMBERS], expected, atol=2e-5)


def test_curve_equals_refits_in_which_it_is_a_coefficient(data):
    found = sf.effect(sf.logistic("case ~ z + I(z**2) + x", data), "z", [2, 0, 5])
    assert found.attrs["reference"] == 2
    for k, z in enumerate([0, 5]):
        recoded = data.assign(u=(data.z - 2) / (z - 2), v=(data.z - 2) * (data.z - z))
        expected = sf.logistic("case ~ u + v + x", recoded).table().loc["u", NUMBERS]
        assert_allclose(found.loc[k, NUMBERS], expected, atol=2e-5)


def test_spline_runs_over_a_grid_about_the_median(data):
    fit = sf.logistic("case ~ ns(z, df=3) + x", data)
    found = sf.effect(fit, "z", exponentiate=True)
    median = np.sort(data.z)[39]
    assert found.attrs["reference"] == median
    assert found.z.is_monotonic_increasing
    link = fit.predict({"z": [median, *found.z], "x": np.zeros(41)}, "link")
    assert_allclose(found.estimate, np.exp(link[1:] - link[0]))
    assert ((found.lower < found.estimate) & (found.estimate < found.upper)).all()


def test_factor_starts_from_its_reference_and_modifiers_are_shown(data):
    fit = sf.logistic("case ~ C(site, Treatment(1)) * treated + treated:z + z", data)
    found = sf.effect(fit, "site")
    assert found[["site", "treated"]].to_numpy().tolist() == [[0, 0], [2, 0], [0, 1], [2, 1]]
    assert_allclose(found[NUMBERS][:2], fit.table()[NUMBERS][1:3], atol=1e-6)
    held = sf.effect(fit, "treated")
    assert list(held.site) == [1, 0, 2]
    assert set(held.z) == {np.sort(data.z)[39]}


def test_line_is_a_multiple_of_its_coefficient_in_either_route(data):
    for fit, name in (
        (sf.logistic("case ~ x + z", data), "x"),
        (sf.arrays.logistic(data[["x", "z"]], data.case), "x"),
    ):
        found, (lower, upper) = sf.effect(fit, name, [1, 3, 0, 1]), fit.conf_int()[1]
        expected = [[2 * lower, 2 * upper], [-upper, -lower], [0, 0]]
        assert_allclose(found[["lower", "upper"]], expected, atol=1e-6)
        assert_allclose(found.pvalue, [fit.pvalues()[1]] * 2 + [np.nan], atol=1e-7)


def test_defaults_count_frequencies(data):
    repeated = data.loc[data.index.repeat(data.copies)]
    short = sf.logistic("case ~ x * z", data, frequencies="copies")
    long = sf.logistic("case ~ x * z", repeated)
    assert_allclose(sf.effect(short, "x"), sf.effect(long, "x"), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["age"], {}, "no term with the column 'age'"),
        (["event"], {}, "no term with the column 'event'"),
        (["x", [1]], {}, "at least two different"),
        (["x", [0, np.nan]], {}, "at least two different"),
        (["x"], {"at": {"x": 1}}, "names the exposure"),
        (["x"], {"at": [1]}, "must be a dict"),
        (["x"], {"at": {"site": 7}}, "7"),
        (["site"], {}, "defines strata"),
        (["z", [4, 5]], {}, "the same at all"),
    ],
)
def test_refusals(arguments, options, message, data):
    fit = MODELS["cox"]("x + x:C(site) + I(z > 2) + strata(site)", data)
    with pytest.raises(sf.InputError, match=message):
        sf.effect(fit, *arguments, **options)


def test_figure_draws_the_frame(data):
    pyplot.switch_backend("agg")
    fit = sf.logistic("case ~ rcs(z, 3) * treated", data)
    curves = sf.effect(fit, "z", [2, 0, 1, 3, 4, 5], exponentiate=True)
    ax = sf.plot.effect(curves, labels={"treated": "$Arm", ("treated", 1): "Drug"})
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$Arm = 0", "$Arm = Drug"]
    assert ax.get_yscale() == "log"
    assert_allclose(ax.lines[2].get_ydata(), np.insert(curves.estimate.to_numpy()[5:], 2, 1))

    along = sf.effect(fit, "treated", at={"z": range(6)})
    ax = sf.plot.effect(along)
    assert ax.get_xlabel() == "z"
    assert_allclose(ax.lines[1].get_ydata(), np.exp(along.estimate))
    with pytest.raises(sf.InputError, match="frame from effect"):
        sf.plot.effect(fit.table())
    pyplot.close("all")


def test_an_effect_of_a_column_that_strata_take_up_is_refused():
    veteran = load("survival.veteran").assign(small=lambda d: 1 * (d.celltype == "smallcell"))
    formula = "Surv(time, status) ~ karno * small + strata(celltype)"
    fit = sf.cox(formula, veteran, dependent="drop")
    assert_allclose(sf.effect(fit, "karno", [0, 1], at={"small": 1}).estimate, fit.coef.sum())
    with pytest.raises(sf.InputError, match="constant within each informative level of celltype"):
        sf.effect(fit, "small")
    fit = sf.cox("Surv(time, status) ~ karno + karno:small + strata(celltype)", veteran)
    for call in (sf.effect, partial(sf.standardize, times=[100])):
        with pytest.raises(sf.InputError, match="'small' is constant"):
            call(fit, "small")
    with pytest.raises(sf.InputError, match='keep the formula and pass dependent="drop"'):
        sf.cox(formula, veteran)
