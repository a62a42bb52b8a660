import re
import subprocess
import sys
from html import unescape

import docx
import maketables
import numpy as np
import pytest

import steadfit as sf
from datasets import load, repeat_rows
from steadfit._analyses.effects import Effect
from steadfit._paper.cells import estimate_text
from steadfit._paper.lines import Cell
from steadfit._summary.references import REFERENCES

INDENT = "\N{EM SPACE}"
AWKWARD = r"<b>a_1</b> & 5% $x$ \\ #{é} ~^"


@pytest.fixture(scope="module")
def pbc():
    data = load("survival.pbc")
    return data, sf.cox("Surv(time, status == 1) ~ age + C(stage) + C(edema)", data)


@pytest.fixture(scope="module")
def awkward():
    data = load("simulated.outcomes").rename(columns={"x": AWKWARD})
    data["site"] = data.site.map({0: "[0, 1)", 1: "<i>x</i>", 2: "two\nlines"})
    return sf.paper_table(sf.logistic(f"case ~ `{AWKWARD}` + site", data), caption=AWKWARD)


def test_levels_have_counts_a_reference_and_the_fits_numbers(pbc):
    data, fit = pbc
    labels = {"stage": "Stage", ("stage", 4): "IV", "unused": "ignored"}
    table = sf.paper_table(fit, labels=labels)
    stage = table.frame.iloc[1:6]
    assert list(stage.index) == ["Stage", *(INDENT + level for level in ("1", "2", "3", "IV"))]
    counts = (data.status == 1).groupby(data.stage).agg(lambda s: f"{s.sum()}/{len(s)}")
    assert stage["Events/N"].tolist() == ["", *counts]
    assert stage["p"].iloc[0] == f"{fit.test('C(stage)').pvalue:.3f}"
    cells = stage["Hazard ratio (95% CI)"]
    assert cells.iloc[1] == "Reference"
    expected = fit.table(exponentiate=True).loc["C(stage)[T.4]", ["estimate", "lower", "upper"]]
    printed = re.fullmatch(r"(.*) \((.*) to (.*)\)†", cells.iloc[4]).groups()
    np.testing.assert_allclose(list(map(float, printed)), expected.astype(float), atol=0.5, rtol=0)
    assert table.frame["Hazard ratio (95% CI)"].str.endswith("†").sum() == len(fit.separation)
    assert "6 rows left out of 418." in table.notes
    assert sum("'edema: 1 vs 0' opposes the data" in note for note in table.notes) == 1


def test_the_univariable_columns_are_the_tables_of_the_smaller_fits():
    data = load("simulated.outcomes")
    formula = "case ~ C(site, Treatment(1))"
    table = sf.paper_table(sf.logistic(f"{formula} + x", data), univariable=True).frame
    alone = sf.paper_table(sf.logistic(formula, data)).frame
    assert table["Univariable"].iloc[:4].equals(alone.iloc[:, 1:])
    assert alone.iloc[:, 1].eq("Reference").tolist() == [False, False, True, False]


def test_frequencies_and_trials_count_as_their_rows():
    data = load("simulated.outcomes")
    options = {"family": "binomial", "trials": "trials"}
    counted = sf.glm("successes ~ C(site)", data, frequencies="copies", **options)
    repeated = repeat_rows(data, data.copies)
    table = sf.paper_table(counted).frame
    assert table.equals(sf.paper_table(sf.glm("successes ~ C(site)", repeated, **options)).frame)
    first = repeated[repeated.site == 0]
    assert table["Events/N"].iloc[1] == f"{first.successes.sum()}/{first.trials.sum()}"


@pytest.mark.parametrize("low", [0, 1, 2010])
def test_a_column_of_two_values_is_shown_as_a_factor(low):
    data = load("simulated.outcomes")
    data = data.assign(spared=data.spared + low, close=data.x + 1e-4 * data.z)
    labels = {("spared", low): "no", ("spared", low + 1): "yes"}
    factor = sf.logistic("case ~ C(spared) + x + close", data)
    expected = sf.paper_table(factor, labels=labels).frame
    assert expected["Events/N"][INDENT + "yes"] == f"0/{(data.spared > low).sum()}"
    by_formula = sf.logistic("case ~ spared + x + close", data)
    by_arrays = sf.arrays.logistic(data[["spared", "x", "close"]], data.case)
    for fit in (by_formula, by_arrays):
        assert sf.paper_table(fit, labels=labels).frame.iloc[:3].equals(expected.iloc[:3])


def test_two_values_that_are_not_a_unit_apart_keep_the_slope_on_its_own_line():
    fit = sf.arrays.logistic([0, 0, 0, 2.5, 2.5], [1, 1, 0, 0, 0], names=["dose"])
    frame = sf.paper_table(fit).frame
    assert list(frame.index) == ["dose, per unit", INDENT + "0", INDENT + "2.5"]
    assert frame["Events/N"].tolist() == ["", "2/3", "0/2"]
    assert frame.iloc[0, 1].startswith(f"{np.exp(fit.coef[1]):.2f} (")


def test_a_subgroup_frame_may_be_rearranged_but_not_stripped():
    data = load("simulated.outcomes")
    frame = sf.subgroups(sf.logistic("case ~ x", data), "x", data[["site", "treated"]])
    expected = str(sf.paper_table(frame))
    flat = frame.reset_index()
    for same in (flat, frame.reset_index("by"), frame.swaplevel(), flat.set_index("subgroup")):
        assert str(sf.paper_table(same)) == expected
    assert len(sf.paper_table(frame.loc[["site"]]).frame) == 4
    stripped = frame.reset_index(drop=True), frame.loc["site"], frame[["estimate"]], frame[:0]
    for broken in stripped:
        with pytest.raises(sf.InputError, match=r"frame from subgroups\(\) has (lost|no rows)"):
            sf.paper_table(broken)


@pytest.mark.parametrize("character", ["\x00", "\x0b", "\ud800", "\ufffe", "\uffff"], ids=ascii)
def test_what_xml_forbids_becomes_a_space(character, tmp_path):
    fit, label = sf.arrays.logistic([1, 2, 3, 4], [0, 1, 0, 1]), f"a{character}b"
    table = sf.paper_table(fit, labels={"x0": label}, caption=label)
    for suffix in ("docx", "html", "tex"):
        table.save(tmp_path / f"table.{suffix}")
    assert docx.Document(str(tmp_path / "table.docx")).tables[0].rows[1].cells[0].text == "a b"


def test_interactions_are_labelled_in_the_order_of_their_coefficients():
    fit = sf.ols("level ~ C(site) * C(copies) + x:z", load("simulated.outcomes"))
    frame = sf.paper_table(fit, digits=4).frame
    value = fit.table().estimate["C(site)[T.2]:C(copies)[T.2]"]
    cell = frame.loc[INDENT + "site: 2 × copies: 2", "Coefficient (95% CI)"]
    assert cell.replace("−", "-").startswith(f"{value:.4f} ")
    assert {"site × copies", "x × z"} <= set(frame.index)


def test_subgroups_print_alike_on_either_scale():
    data = load("medicaldata.indo_rct")
    fit = sf.logistic("pancreatitis ~ rx + site", data)
    log, ratio = (sf.subgroups(fit, "rx", "site", exponentiate=flag) for flag in (False, True))
    table = sf.paper_table(ratio, labels={"rx": "Arm", ("rx", "0_placebo"): "placebo"})
    assert table.notes[0] == "Effect of Arm: 1_indomethacin vs placebo."
    assert table.frame.equals(sf.paper_table(log).frame)
    assert table.frame.iloc[-1].tolist() == ["0/3", "No events", ""]
    assert table.frame.iloc[1, 1].startswith(f"{ratio.estimate.iloc[0]:.2f} (")
    assert table.frame["p for interaction"].iloc[0] == f"{ratio.interaction_pvalue.iloc[0]:.3f}"


@pytest.mark.parametrize(
    ("values", "is_ratio", "text"),
    [
        ((1.31, 0.0098, 12.4), True, "1.31 (0.0098 to 12.40)"),
        ((1.00031, 1.00012, 1.00051), True, "1.0003 (1.0001 to 1.0005)"),
        ((250.4, 11.0, 3.1e7), True, "250 (11.00 to 3.10e+07)"),
        ((-0.0031, -0.0052, -0.001), False, "−0.003 (−0.005 to −0.001)"),
        ((2e-9, 1e-9, 3e-9), False, "2.000e-09 (1.000e-09 to 3.000e-09)"),
    ],
)
def test_no_estimate_is_rounded_away(values, is_ratio, text):
    estimate, lower, upper = np.log(values) if is_ratio else values
    assert estimate_text(Cell(Effect(estimate, 1.0, lower, upper)), is_ratio) == text


def test_text_stays_text_in_html(awkward, tmp_path):
    awkward.save(tmp_path / "table.html")
    for html in ((tmp_path / "table.html").read_text("utf-8"), awkward._repr_html_()):
        shown = unescape(re.sub(r"<[^>]*>", "", html))
        assert shown.count(AWKWARD) == 2
        assert "<i>x</i>" in shown


def test_text_stays_text_in_latex(awkward):
    latex = awkward.latex(label="tab:main_1")
    escaped = (
        r"\textless{}b\textgreater{}a\_1\textless{}/b\textgreater{} \& 5\% \$x\$ "
        r"\textbackslash{}\textbackslash{} \#\{é\} \textasciitilde{}\textasciicircum{}"
    )
    assert latex.count(escaped) == 2
    assert r"\label{tab:main_1}" in latex
    assert r"(95\% CI)" in latex


def test_text_stays_text_in_word(awkward, tmp_path):
    awkward.save(tmp_path / "table.docx")
    document = docx.Document(str(tmp_path / "table.docx"))
    labels = [row.cells[0].text for row in document.tables[0].rows]
    assert {AWKWARD, INDENT + "<i>x</i>", INDENT + "two lines"} <= set(labels)
    assert AWKWARD in document.paragraphs[0].text


def test_bad_input_is_explained(pbc, tmp_path):
    data, fit = pbc
    with pytest.raises(sf.InputError, match="univariable=True"):
        sf.paper_table(data)
    with pytest.raises(sf.InputError, match="labels must be a dict"):
        sf.paper_table(fit, labels=["Age"])
    with pytest.raises(sf.InputError, match=r"\.html, \.tex or \.docx"):
        sf.paper_table(fit).save(tmp_path / "table.pdf")


def test_maketables_reads_a_fit(pbc):
    _, fit = pbc
    table = maketables.ETable([fit], coef_fmt="b:.4f [ci95l:.4f, ci95u:.4f]").df
    lower, upper = fit.conf_int()[0]
    assert table.iloc[0, 0] == f"{fit.coef[0]:.4f} [{lower:.4f}, {upper:.4f}]"
    assert table.iloc[-3:, 0].tolist() == ["412", "25", "model"]


@pytest.mark.isolated
def test_a_missing_extra_says_how_to_install_it():
    code = """
import sys, steadfit as sf
sys.modules.update(matplotlib=None, sklearn=None, maketables=None)
table = sf.paper_table(sf.arrays.logistic([1, 2, 3, 4], [0, 1, 0, 1]))
for use in (lambda: sf.plot, lambda: sf.estimators, table.latex):
    try:
        use()
    except ImportError as error:
        print(str(error).split("run: ")[1])
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.splitlines() == [f'pip install ".[{x}]"' for x in ("plot", "sklearn", "tables")]


@pytest.mark.parametrize(
    ("model", "formula", "options", "present", "absent"),
    [
        (sf.cox, "Surv(stop, event) ~ spared", {}, ["Efron's", "2001", "for 'spared'"], []),
        (
            sf.cox,
            "Surv(start, stop, event) ~ x + strata(site)",
            {"firth": False, "ties": "breslow", "cluster": "stop"},
            [
                "Breslow's",
                "3 strata",
                "CR3",
                "Lin and Wei",
                "Satterthwaite",
                "intervals with",
                "Rao",
            ],
            ["Firth", "Efron", "Wald", "independent"],
        ),
        (sf.logistic, "case ~ x", {}, ["2002", "profile penalized"], ["Wald", "no finite"]),
        (sf.logistic, "case ~ x", {"weights": "weight"}, ["weighted", "HC3", "Rao"], ["Wald"]),
        (sf.glm, "case ~ x", {"family": "binomial", "link": "probit"}, ["Jeffreys"], ["1993"]),
        (sf.ols, "level ~ x", {"cov": "model"}, ["78 degrees", "classical"], ["sandwich"]),
        (
            sf.ols,
            "level ~ x",
            {"cov": sf.HAC(3)},
            ["Bartlett kernel, 3 lags", "Newey"],
            ["HC", "1994"],
        ),
        (sf.ols, "level ~ x", {"cov": sf.HAC()}, ["8 blocks", "Künsch", "own rule"], ["Newey"]),
        (sf.ols, "level ~ x", {"cov": sf.HAC(kernel="bartlett")}, ["West 1994"], ["Driscoll"]),
        (sf.ols, "level ~ x", {"cov": sf.HAC(1, time=np.arange(80) // 4)}, ["Kraay 1998"], []),
    ],
)
def test_describe_is_true_to_the_options(model, formula, options, present, absent):
    data = load("simulated.survival" if model is sf.cox else "simulated.outcomes")
    text, _, references = model(formula, data, **options).describe().partition("\n\n")
    assert [words for words in present if words not in text] == []
    assert [words for words in absent if words in text] == []
    cited = re.findall(r"(?:\(|; )([A-Z][^();]* \d{4})", text)
    assert sorted(references.splitlines()) == sorted(REFERENCES[key] for key in cited)


def test_a_fine_gray_description_lists_its_sources():
    data = load("survival.pbc")
    fit = sf.arrays.fine_gray(data[["age"]], data.time, data.status == 2, data.status == 1)
    references = fit.describe().partition("\n\n")[2]
    assert "Fine JP, Gray RJ (1999)" in references
    assert "Kohl M" in references


def test_limits_that_need_no_sandwich_error_are_shown():
    data = {"g": [0, 1] * 20 + [2], "y": np.random.default_rng(0).poisson(3, 41)}
    fit = sf.glm("y ~ C(g)", data, family="poisson")
    lower, upper = np.exp(fit.conf_int()[-1])
    assert np.isnan(fit.se[-1])
    assert f"({lower:.2f} to {upper:.2f})" in str(sf.paper_table(fit))
    assert "error not estimable" in str(sf.paper_table(sf.ols("y ~ C(g)", data)))


@pytest.mark.parametrize(
    ("terms", "within"),
    [
        ("C(trt) * karno", None),
        ("karno:strata(trt)", "strata(trt)"),
        ("C(trt) + C(trt):karno", "trt"),
        ("C(trt):C(time > 90)", "time > 90"),
    ],
)
def test_a_product_without_its_main_effect_is_not_called_a_change_of_effect(terms, within):
    table = sf.paper_table(sf.cox(f"Surv(time, status) ~ {terms}", load("survival.veteran")))
    text = " ".join(str(table).split())
    assert ("changes the other's effect" in text) == (within is None)
    assert (f"the effect within each level of '{within}'" in text) == (within is not None)
