# Writes sandwich.json: vcovHC, vcovCL, NeweyWest, kernHAC, coxph(cluster=) and logistf's errors.
library(survival)
library(sandwich)
source("common.R")

cases <- list()
record <- function(package, model, data, formula, options, vcov, ...) {
  cases[[length(cases) + 1]] <<- list(
    source = package, version = format(packageVersion(package)), model = model, data = data,
    formula = formula, options = Filter(Negate(is.null), options),
    expect = list(se = I(unname(sqrt(diag(vcov)))), ...)
  )
}

# A function that records one covariance of this fit, as computed by `vcov(fit, frame)`.
fitted_model <- function(data, formula, family = NULL, link = NULL, weights = NULL) {
  frame <- load_data(data)
  frame <- frame[complete.cases(frame[all.vars(as.formula(formula))]), ]
  frame$.w <- if (is.null(weights)) 1 else frame[[weights]]
  if (is.null(family)) {
    fit <- lm(as.formula(formula), frame, weights = .w)
  } else {
    fit <- glm(as.formula(formula), get(family)(link), frame)
    for (restart in 1:40) fit <- glm(as.formula(formula), get(family)(link), frame, start = coef(fit))
  }
  shared <- list(family = family, link = link, firth = if (!is.null(family)) FALSE, weights = weights)
  function(options, vcov) {
    record("sandwich", class(fit)[1], data, formula, c(shared, options), vcov(fit, frame))
  }
}

add_hc <- function(add) {
  for (kind in c("HC0", "HC1", "HC2", "HC3", "HC4", "HC4m", "HC5"))
    add(list(cov = kind), function(fit, frame) vcovHC(fit, kind))
}

add_clustered <- function(add, cluster) {
  add(list(cov = "CR0", cluster = cluster),
      function(fit, frame) vcovCL(fit, frame[cluster], "HC0", cadjust = FALSE))
  # The default is Stata's factor: HC1's for lm, HC0's for glm.
  add(list(cov = "CR1", cluster = cluster), function(fit, frame) vcovCL(fit, frame[cluster]))
}

add_hac <- function(add) {
  for (lags in list(NULL, 0, 4))
    add(list(hac = Filter(Negate(is.null), list(kernel = "bartlett", lags = lags))),
        function(fit, frame) NeweyWest(fit, lags, prewhite = FALSE))
  kernels <- c(parzen = "Parzen", `quadratic-spectral` = "Quadratic Spectral")
  for (kernel in names(kernels)) for (lags in list(NULL, 4))
    add(list(hac = Filter(Negate(is.null), list(kernel = kernel, lags = lags))), function(fit, frame) {
      chosen <- floor(bwNeweyWest(fit, kernel = kernels[[kernel]], prewhite = FALSE))
      kernHAC(fit, bw = c(lags, chosen)[1] + 1, kernel = kernels[[kernel]], prewhite = FALSE,
              adjust = FALSE, tol = 0)
    })
}

add_hc(fitted_model("sandwich.PublicSchools", "Expenditure ~ Income + I(Income**2)"))
add_hc(fitted_model("simulated.outcomes", "level ~ x + z + C(site)", weights = "weight"))
add_hc(fitted_model("MASS.ships", "incidents ~ type + C(year) + offset(log(service))", "poisson", "log"))
for (link in c("logit", "probit")) {
  trial <- fitted_model("medicaldata.indo_rct", "pancreatitis ~ rx + age + risk", "binomial", link)
  add_hc(trial)
  add_clustered(trial, "site")
}
add_clustered(fitted_model("medicaldata.opt", "Birthweight ~ Group + Age + BMI"), "Clinic")
firms <- fitted_model("AER.Grunfeld", "invest ~ value + capital")
add_clustered(firms, "firm")
add_clustered(fitted_model("sandwich.PetersenCL", "y ~ x"), c("firm", "year"))
add_hac(fitted_model("datasets.LakeHuron", "value ~ time"))

add_coxph <- function(data, formula, ties, cluster = NULL, weights = NULL) {
  frame <- load_data(data)
  frame$.w <- if (is.null(weights)) 1 else frame[[weights]]
  frame$.id <- if (is.null(cluster)) seq_len(nrow(frame)) else frame[[cluster]]
  fit <- coxph(as.formula(formula), frame, ties = ties, weights = .w, cluster = .id, model = TRUE,
               control = coxph.control(eps = 1e-13, toler.chol = 1e-15, iter.max = 100))
  options <- list(ties = ties, firth = FALSE, cov = if (is.null(cluster)) "HC0" else "CR0",
                  cluster = cluster, weights = weights)
  record("survival", "coxph", data, formula, options, vcov(fit),
         dfbeta = unname(head(residuals(fit, "dfbeta"), 3)))
}

for (ties in c("efron", "breslow")) {
  add_coxph("survival.pbc", "Surv(time, status == 2) ~ age + C(stage) + log(bili)", ties)
  add_coxph("survival.cgd", "Surv(tstart, tstop, status) ~ treat + age + strata(center)", ties, "id")
  add_coxph("survival.heart", "Surv(start, stop, event) ~ age + surgery + transplant", ties, "id")
  add_coxph("simulated.survival", "Surv(stop, event) ~ x + z + offset(shift)", ties, NULL, "weight")
  add_coxph("simulated.survival", "Surv(start, stop, event) ~ x + z", ties, "site", "weight")
}

for (model in list(c("medicaldata.strep_tb", "improved ~ arm + baseline_condition"),
                   c("datasets.mtcars", "am ~ wt + C(gear)"))) {
  control <- logistf::logistf.control(maxit = 5000, lconv = 1e-12, gconv = 1e-11, xconv = 1e-11)
  fit <- logistf::logistf(as.formula(model[2]), load_data(model[1]), pl = FALSE, control = control)
  record("logistf", "glm", model[1], model[2], list(family = "binomial", cov = "augmented"), vcov(fit))
}

write_reference(cases, "sandwich")
