"""The brute-force definitions agree with R, so each vouches for the other."""

import re

import numpy as np
import pytest
from formulaic import model_matrix
from numpy.testing import assert_allclose
from scipy.special import chdtrc

from brute_force import CHI2_95, GLM, Cox, hessian
from datasets import case_id, cases, load, reference


def glm_of(case):
    data, options = load(case["data"]), case["options"]
    outcome, terms, offset = re.fullmatch(
        r"(\w+) ~ (.+?)(?: \+ offset\((.+)\))?", case["formula"]
    ).groups()
    return GLM(
        model_matrix(terms, data),
        data[outcome],
        link=options.get("link", "logit"),
        trials=data.get(options.get("trials")),
        offset=model_matrix(f"0 + {offset}", data).iloc[:, 0] if offset else None,
        firth=options["firth"],
    )


@pytest.mark.parametrize(
    "case", [case for case in cases("coxph") if case["data"] == "simulated.survival"], ids=case_id
)
def test_cox_definition_matches_coxph(case):
    data, formula, expect = load(case["data"]), case["formula"], case["expect"]
    model = Cox(
        data[["x", "z", "treated"]],
        data.stop,
        data.event,
        start=data.start if "start" in formula else None,
        strata=data.site if "strata" in formula else None,
        offset=data["shift"] if "offset" in formula else None,
        weights=data.get(case["options"].get("weights")),
        ties=case["options"]["ties"],
        firth=False,
    )
    beta = model.maximize()
    assert_allclose(beta, expect["coef"], rtol=0, atol=1e-9)
    assert_allclose(model.se(beta), expect["se"], rtol=1e-9)
    assert_allclose(model.loglik(beta), expect["loglik"], rtol=1e-12)
    assert_allclose(model.information(beta), -hessian(model.loglik, beta), rtol=0, atol=1e-6)


def test_firth_cox_definition_matches_coxphf():
    (case,) = [case for case in reference("coxphf") if case["data"] == "MASS.motors"]
    data, expect = load(case["data"]), case["expect"]
    model = Cox(model_matrix("C(temp)", data).iloc[:, 1:], data.time, data.cens, ties="breslow")
    beta = model.maximize()
    assert_allclose([beta, model.se(beta)], [expect["coef"], expect["se"]], rtol=0, atol=1e-6)
    for axis, lower, upper in zip(np.eye(3), expect["lower"], expect["upper"], strict=True):
        assert_allclose([model.deviance(beta, axis, v) for v in (lower, upper)], CHI2_95, rtol=1e-5)


@pytest.mark.parametrize("case", cases("glm", "brglm2"), ids=case_id)
def test_glm_definition_matches_r(case):
    model, expect = glm_of(case), case["expect"]
    beta = np.array(expect["coef"])
    assert model.distance_to_stationary(beta) < (1e-7 if model.firth else 1e-10)
    assert_allclose(model.se(beta), expect["se"], rtol=1e-7 if model.firth else 1e-10)
    assert_allclose(model.loglik(beta), expect["loglik"], rtol=1e-9)


@pytest.mark.parametrize("case", cases("logistf"), ids=case_id)
def test_profile_definition_matches_logistf(case):
    model, expect = glm_of(case), case["expect"]
    beta = model.maximize()
    assert_allclose(beta, expect["coef"], rtol=0, atol=1e-7)
    assert_allclose(model.penalized_loglik(beta), expect["penalized_loglik"], rtol=1e-9)
    axes = np.eye(len(beta))
    assert_allclose(model.deviance(beta, axes[1:]), expect["statistic"], rtol=1e-7)
    for j, axis in enumerate(axes):
        assert_allclose(chdtrc(1, model.deviance(beta, axis)), expect["pvalue"][j], atol=1e-7)
        for limit in {expect["lower"][j], expect["upper"][j]} - {None}:
            assert_allclose(model.deviance(beta, axis, limit), CHI2_95, rtol=1e-6)


@pytest.mark.parametrize("case", cases("logistf"), ids=case_id)
def test_logistf_errors_come_from_rows_augmented_by_their_leverage(case):
    model, beta = glm_of(case), np.array(case["expect"]["coef"])
    leverage = model.working_weights(beta) * np.diag(model.X @ model.vcov(beta) @ model.X.T)
    model.trials = 1 + leverage
    assert_allclose(model.se(beta), case["expect"]["se"], rtol=1e-7)
