"""The peers' calls. Each returns a function that does the work and gives the answer."""

import os
import subprocess

import numpy as np


def _firthmodels_answer(model, limits):
    intercept = [model.intercept_] if getattr(model, "fit_intercept", False) else []
    coef = np.concatenate([intercept, model.coef_])
    if not limits:
        return coef
    rest = np.column_stack([model.conf_int(method="pl"), model.lrt().lrt_pvalues_])
    return np.column_stack([coef, np.roll(rest, len(intercept), axis=0)])  # its intercept is last


def firthmodels_cox(X, time, event, limits=False):
    from firthmodels import FirthCoxPH

    return lambda: _firthmodels_answer(FirthCoxPH().fit(X, (event > 0, time)), limits)


def firthmodels_logistic(X, y, limits=False):
    from firthmodels import FirthLogisticRegression

    return lambda: _firthmodels_answer(FirthLogisticRegression().fit(X, y), limits)


def survival_cox(X, time, event, method="breslow", **options):
    from survival.regression import coxph_fit

    status = event.astype(np.int32)
    return lambda: np.array(coxph_fit(time, status, X, method=method, **options).coefficients)


def statsmodels_hc3(X, y):
    from statsmodels.api import OLS

    design = np.column_stack([np.ones(len(X)), X])
    return lambda: OLS(y, design).fit(cov_type="HC3").bse * np.sqrt(len(y))


def pyfixest_hc3(X, y):
    import pandas as pd
    from pyfixest import feols

    data = pd.DataFrame(X).add_prefix("x")
    formula = "y ~ " + " + ".join(data)
    data["y"] = y
    return lambda: feols(formula, data, vcov="HC3").se().to_numpy() * np.sqrt(len(y))


def numpy_collinearity(X, y, candidates, draws):
    """The Gaussian collinearity test's steps in float32. It gives the statistic and the p-value."""
    n, batch = len(y), 1_000  # NumPy is fastest with a batch of draws at a time
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(np.column_stack([np.ones(n), X]))[0].astype(np.float32)

    def unit_residuals(columns):
        columns = columns - basis @ (basis.T @ columns)
        return columns / np.sqrt(np.einsum("ij,ij->j", columns, columns))

    def maxima(responses):
        cosines = unit_residuals(responses).T @ units
        return n * np.abs(cosines, out=cosines).max(axis=1) ** 2

    units = unit_residuals(candidates)
    statistic = maxima(y.astype(np.float32)[:, None]).item()
    drawn = [maxima(rng.standard_normal((n, batch), np.float32)) for _ in range(draws // batch)]
    return statistic, np.mean(np.concatenate(drawn) >= statistic)


def array_peers(model, X, outcome):
    """Every Python peer that fits this model from arrays. Only firthmodels has the penalty."""
    import statsmodels.api as sm
    from glum import GeneralizedLinearRegressor

    if model == "cox":
        return {"firthmodels": firthmodels_cox(X, *outcome), "survival": survival_cox(X, *outcome)}
    (y,) = outcome
    if model == "ols":
        return {"statsmodels": statsmodels_hc3(X, y)}
    if model == "logistic":
        return {"firthmodels": firthmodels_logistic(X, y)}
    design = sm.add_constant(X)
    return {
        "statsmodels": lambda: sm.Poisson(y, design).fit(cov_type="HC0", disp=0),
        "glum": lambda: GeneralizedLinearRegressor(family="poisson", alpha=0).fit(
            X, y, store_covariance_matrix=True
        ),
    }


def formula_peers(model, data, terms):
    """Every Python peer that fits this model from a formula and a pandas frame."""
    import pyfixest
    import statsmodels.formula.api as smf
    import survival
    from firthmodels.adapters.statsmodels import FirthLogit
    from lifelines import CoxPHFitter

    formula = f"y ~ {terms}"
    return {
        "cox": {
            "survival": lambda: survival.coxph(f"Surv(time, y) ~ {terms}", data),
            "lifelines": lambda: CoxPHFitter().fit(data, "time", "y", formula=terms),
        },
        "logistic": {"firthmodels": lambda: FirthLogit.from_formula(formula, data).fit(pl=False)},
        "poisson": {
            "statsmodels": lambda: smf.poisson(formula, data).fit(cov_type="HC0", disp=0),
            "pyfixest": lambda: pyfixest.fepois(formula, data, vcov="hetero"),
        },
        "ols": {
            "statsmodels": lambda: smf.ols(formula, data).fit(cov_type="HC3"),
            "pyfixest": lambda: pyfixest.feols(formula, data, vcov="HC3"),
        },
    }[model]


R_CALLS = {
    "cox": ("R survival", "survival::coxph(survival::Surv(time, y) ~ ., d)"),
    "logistic": ("R logistf", "logistf::logistf(y ~ ., d, pl = FALSE)"),
    "poisson": ("R sandwich", "sandwich::vcovHC(glm(y ~ ., poisson, d))"),
    "ols": ("R sandwich", "sandwich::vcovHC(lm(y ~ ., d))"),
}


def r_time(model, data) -> dict[str, float]:
    """R's best time on a frame, measured inside R. RSCRIPT names the program."""
    name, call = R_CALLS[model]
    program = f"""
        input <- file("stdin", "rb")
        d <- as.data.frame(matrix(readBin(input, "double", {data.size}), {len(data)}))
        names(d) <- c({", ".join(map(repr, data))})
        once <- function() {{ start <- Sys.time(); {call}; as.numeric(Sys.time() - start, "secs") }}
        cat(min(replicate({int(np.clip(3e4 / len(data), 1, 50))}, once())))
    """
    command = [os.environ.get("RSCRIPT", "Rscript"), "-e", ";".join(program.strip().splitlines())]
    return {name: float(subprocess.check_output(command, input=data.to_numpy(float).tobytes("F")))}
