"""A fit of every model, and what a saved one must still say.

Run as a script, it adds the files that `saved/` lacks for the current version of the format. Those
that are there stay as they are, for good.
"""

import json
from functools import cache, partial
from pathlib import Path

import numpy as np

import steadfit as sf
from datasets import load

FOLDER = Path(__file__).parent / "saved"
TIMES = [2.5, 6, 11]


@cache
def patients():
    data = load("simulated.outcomes").join(load("simulated.competing")[["stop", "status"]])
    data["arm"] = np.array(["placebo", "low", "high"])[data.index % 3]
    data["pair"], data["week"] = data.index // 4, data.index % 2
    return data


def glm(family, link=None):
    return partial(sf.glm, family=family, link=link)


SURV = "Surv(stop, status == 1) ~ "
MODELS = {
    "gaussian": (
        sf.ols,
        "level ~ ns(x, df=3) + C(arm, Sum) * z + cr(weight, df=3) + poly(shift, 2)",
    ),
    "binomial": (sf.logistic, "case ~ rcs(x, 3) + arm + spared + I(z > z.median())"),
    "probit": (glm("binomial", "probit"), "case ~ scale(x) + bs(z, df=4)"),
    "poisson": (partial(glm("poisson"), cluster="pair"), "visits ~ x + offset(log(weight))"),
    "negative_binomial": (glm("negative_binomial"), "falls ~ x + I(arm == 'low')"),
    "gamma": (partial(glm("gamma"), dependent="drop"), "cost ~ x + z + I(x - z)"),
    "multinomial": (sf.multinomial, "arm ~ x + z"),
    "ordinal": (sf.ordinal, "grade ~ x + treated"),
    "absorbed_gaussian": (sf.ols, "level ~ x + z | pair + week"),
    "absorbed_poisson": (glm("poisson"), "visits ~ x + z | site"),
    "profiled_gamma": (glm("gamma"), "cost ~ x + z | pair"),
    "profiled_negative_binomial": (glm("negative_binomial"), "falls ~ x + z | pair"),
    "profiled_binomial": (glm("binomial", "cloglog"), "case ~ x + z | site"),
    "conditional_logistic": (sf.logistic, "case ~ x + z + strata(pair)"),
    "crossed_logistic": (sf.logistic, "case ~ x + z | pair + week"),
    "conditional_multinomial": (sf.multinomial, "arm ~ x + z + strata(pair)"),
    "composite_ordinal": (sf.ordinal, "grade ~ x + z + strata(pair)"),
    "cox": (sf.cox, SURV + "x + arm + strata(site)"),
    "cox_at_times": (sf.cox, SURV + "x + arm + strata(site)"),
    "discrete_cox": (partial(sf.cox, ties="exact"), SURV + "x + z"),
    "time_varying_cox": (sf.cox, SURV + "treated + treated:log(stop)"),
    "time_varying_curves": (sf.cox, SURV + "x + arm * log(stop) + strata(site)"),
    "fine_gray": (partial(sf.fine_gray, competing="status == 2"), SURV + "x + treated"),
}


@cache
def fitted(name):
    function, formula = MODELS[name]
    return function(formula, patients())


def save(name, folder):
    path = Path(folder) / f"{name}.json"
    fitted(name).save(path, times=TIMES if name.endswith("at_times") else None)
    return path


def answers(model, rows):
    """Every number that a model gives for these rows, by the call. Refusals are left out."""
    calls = {
        "table": model.table,
        "wald": lambda: [model.conf_int(0.9, "wald")[:, 0], model.pvalues("wald"), model.df],
        "vcov": lambda: model.vcov,
        "design": partial(model.design, rows),
        **{
            f"predict {kind}": partial(model.predict, rows, kind)
            for kind in (None, "link", "response", "flic")
        },
        "predict at a time": partial(model.predict, rows, time=TIMES[0]),
        "errors": lambda: model.predict_interval(rows).se,
        "survival": lambda: model.survival(rows, TIMES).survival,
        "incidence": lambda: model.incidence(rows, TIMES).incidence,
    }
    found = {}
    for name, call in calls.items():
        try:
            found[name] = np.asarray(call(), float).tolist()
        except sf.InputError:
            continue
    return found


if __name__ == "__main__":
    from steadfit._result.saving.format import FORMAT_VERSION

    folder = FOLDER / f"version-{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    rows = patients()[:3]
    for name in MODELS:
        if not (folder / f"{name}.json").exists():
            save(name, folder)
            expected = {"rows": rows.to_dict("list"), "answers": answers(fitted(name), rows)}
            (folder / f"{name}.expected").write_text(json.dumps(expected) + "\n")
