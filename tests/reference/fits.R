# Writes fits.json: coxph, logistf, brglm2, glm and lm at tight tolerances.
library(survival)
source("common.R")

cases <- list()
record <- function(source, data, formula, options, fit, ...) {
  expect <- list(coef = I(unname(coef(fit))), se = I(unname(sqrt(diag(vcov(fit))))), ...)
  package <- c(coxph = "survival", glm = "stats", lm = "stats", logistf = "logistf",
               brglm2 = "brglm2")[[source]]
  cases[[length(cases) + 1]] <<- list(
    source = source, version = format(packageVersion(package)), data = data, formula = formula,
    options = Filter(Negate(is.null), options), expect = expect
  )
}

unit_mean_weights <- function(frame, column) {
  if (is.null(column)) rep(1, nrow(frame)) else frame[[column]] / mean(frame[[column]])
}

add_coxph <- function(data, formula, ties, weights = NULL) {
  frame <- load_data(data)
  frame$.w <- unit_mean_weights(frame, weights)
  fit <- coxph(as.formula(formula), frame, ties = ties, weights = .w, robust = FALSE,
               control = coxph.control(eps = 1e-13, toler.chol = 1e-15, iter.max = 100))
  options <- list(ties = ties, weights = weights, firth = FALSE, cov = "model")
  record("coxph", data, formula, options, fit, loglik = fit$loglik[2],
         statistic = 2 * diff(fit$loglik), n = fit$n, events = fit$nevent)
}

add_logistf <- function(data, formula) {
  fit <- logistf::logistf(
    as.formula(formula), load_data(data),
    control = logistf::logistf.control(maxit = 5000, lconv = 1e-12, gconv = 1e-10, xconv = 1e-10),
    plcontrol = logistf::logistpl.control(maxit = 5000, lconv = 1e-10, xconv = 1e-10)
  )
  # Where fitted risks round to 0 or 1, logistf's search for a limit fails: store null.
  fit$ci.lower[fit$pl.iter[, "Lower"] >= 5000] <- NA
  fit$ci.upper[fit$pl.iter[, "Upper"] >= 5000] <- NA
  record("logistf", data, formula, list(firth = TRUE), fit,
         lower = I(unname(fit$ci.lower)), upper = I(unname(fit$ci.upper)),
         pvalue = I(unname(fit$prob)), penalized_loglik = fit$loglik[["full"]],
         statistic = 2 * (fit$loglik[["full"]] - fit$loglik[["null"]]))
}

add_glm <- function(data, formula, family, link, firth, trials = NULL, start = 0) {
  frame <- load_data(data)
  model <- as.formula(formula)
  outcome <- all.vars(model)[1]
  frame$.w <- if (is.null(trials)) 1 else frame[[trials]]
  constant <- if (is.null(trials)) 0 else sum(lchoose(frame$.w, frame[[outcome]]))
  frame[[outcome]] <- frame[[outcome]] / frame$.w
  fit_with <- function(...) glm(model, get(family)(link), frame, weights = .w, ...)
  if (firth) {
    fit <- fit_with(method = brglm2::brglmFit, type = "MPL_Jeffreys", epsilon = 1e-10,
                    maxit = 5000, slowit = 0.3,
                    start = rep_len(start, ncol(model.matrix(model, frame))))
  } else {
    # glm stops on the deviance, which settles long before the coefficients do.
    fit <- fit_with()
    for (restart in 1:40) fit <- fit_with(start = coef(fit))
  }
  stopifnot(fit$converged)
  options <- list(family = family, link = link, trials = trials, firth = firth, cov = "model")
  record(if (firth) "brglm2" else "glm", data, formula, options, fit,
         loglik = as.numeric(logLik(fit)) - constant)
}

add_lm <- function(data, formula, weights = NULL) {
  frame <- load_data(data)
  frame$.w <- unit_mean_weights(frame, weights)
  fit <- lm(as.formula(formula), frame, weights = .w)
  overall <- summary(fit)$fstatistic
  record("lm", data, formula, list(weights = weights, cov = "model"), fit,
         lower = I(unname(confint(fit)[, 1])), upper = I(unname(confint(fit)[, 2])),
         pvalue = I(unname(coef(summary(fit))[, 4])), loglik = as.numeric(logLik(fit)),
         statistic = overall[[1]], df = overall[[2]], df_denominator = overall[[3]], n = nobs(fit))
}

for (ties in c("efron", "breslow")) {
  for (outcome in c("Surv(stop, event)", "Surv(start, stop, event)"))
    for (strata in c("", " + strata(site)"))
      for (offset in c("", " + offset(shift)"))
        for (weights in list(NULL, "weight"))
          add_coxph("simulated.survival", paste0(outcome, " ~ x + z + treated", strata, offset),
                    ties, weights)
  add_coxph("survival.pbc", "Surv(time, status == 2) ~ age + C(stage) + log(bili)", ties)
  add_coxph("survival.heart", "Surv(start, stop, event) ~ age + surgery + transplant", ties)
  add_coxph("survival.cgd", "Surv(tstart, tstop, status) ~ treat + age + strata(center)", ties)
}

separated <- list(
  c("medicaldata.strep_tb", "improved ~ arm + baseline_condition"),
  c("medicaldata.indo_rct", "pancreatitis ~ rx + site"),
  c("datasets.mtcars", "am ~ wt + C(gear)")
)
overlapping <- list(
  c("medicaldata.strep_tb", "improved ~ arm + gender"),
  c("medicaldata.indo_rct", "pancreatitis ~ rx + age + risk")
)
for (model in c(separated, overlapping)) add_logistf(model[1], model[2])
for (link in c("logit", "probit", "cloglog")) {
  for (model in separated) {
    # This likelihood has two maxima, and from zero brglm2 reaches the lower.
    two_maxima <- link == "cloglog" && model[1] == "datasets.mtcars"
    add_glm(model[1], model[2], "binomial", link, TRUE, start = if (two_maxima) c(10, -4.5, 3, 6.5) else 0)
  }
  for (model in overlapping) add_glm(model[1], model[2], "binomial", link, FALSE)
  for (firth in c(TRUE, FALSE))
    add_glm("simulated.outcomes", "successes ~ x + z + treated + offset(shift)", "binomial", link,
            firth, trials = "trials")
}
add_glm("MASS.ships", "incidents ~ type * C(year) + offset(log(service))", "poisson", "log", TRUE)
for (firth in c(TRUE, FALSE))
  add_glm("MASS.ships", "incidents ~ type + C(year) + offset(log(service))", "poisson", "log", firth)

add_lm("medicaldata.opt", "Birthweight ~ Group + Age + BMI")
add_lm("AER.Grunfeld", "invest ~ value + capital")
add_lm("sandwich.PublicSchools", "Expenditure ~ Income + I(Income**2)")
add_lm("datasets.LakeHuron", "value ~ time")
add_lm("simulated.outcomes", "level ~ x + z + C(site)", weights = "weight")

write_reference(cases, "fits")
