# Writes club_sandwich.json: CR2 and CR3 for least squares, with Satterthwaite's degrees of freedom
# and the HTZ test of the terms named.
library(clubSandwich)
source("common.R")

cases <- list()
add <- function(data, formula, cluster, terms) {
  frame <- load_data(data)
  fit <- lm(as.formula(formula), frame)
  tested <- which(fit$assign %in% match(terms, labels(terms(fit))))
  # With cluster dummies, clubSandwich's CR3 inverts a singular matrix.
  for (kind in if (cluster %in% all.vars(formula(fit))) "CR2" else c("CR2", "CR3")) {
    vcov <- vcovCR(fit, frame[rownames(model.frame(fit)), cluster], kind)
    table <- coef_test(fit, vcov, "Satterthwaite")
    joint <- Wald_test(fit, constrain_zero(tested), vcov, "HTZ")
    cases[[length(cases) + 1]] <<- list(
      source = "clubSandwich", version = format(packageVersion("clubSandwich")), data = data,
      formula = formula, options = list(cov = kind, cluster = cluster), terms = I(terms),
      expect = list(se = I(table$SE), df = I(table$df_Satt), pvalue = I(table$p_Satt),
                    joint = c(joint$Fstat, joint$df_denom, joint$p_val))
    )
  }
}

add("medicaldata.opt", "Birthweight ~ Group + Age + BMI", "Clinic", c("Group", "Age"))
add("AER.Grunfeld", "invest ~ value + capital", "firm", c("value", "capital"))
add("AER.Grunfeld", "invest ~ value + capital + firm", "firm", c("value", "capital"))
add("AER.Grunfeld", "invest ~ value + capital + firm", "year", c("value", "capital"))

write_reference(cases, "club_sandwich")
