"""The peers' calls. Each returns a function that does the work and gives the answer."""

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
