# Writes profiled.json: gamma and negative binomial fits with a column for each person.
library(MASS)
source("common.R")

data <- load_data("simulated.panel")
control <- glm.control(1e-16, 500)
slopes <- c("x", "treated")
with_dummies <- function(outcome) reformulate(c(slopes, "offset(shift)", "factor(person)"), outcome)

costs <- suppressWarnings(glm(with_dummies("cost"), Gamma("log"), data, control = control))

# The shape at which the score, with Cox and Reid's term for each person, is 0.
counts <- data[ave(data$falls, data$person) > 0 & ave(data$falls, data$person, FUN = length) > 1, ]
at_shape <- function(shape) {
  suppressWarnings(glm(with_dummies("falls"), negative.binomial(shape), counts, control = control))
}
score <- function(shape) {
  mean <- fitted(at_shape(shape))
  adjusted <- function(k) {
    sum(dnbinom(counts$falls, k, mu = mean, log = TRUE)) -
      sum(log(tapply(mean / (1 + mean / k), counts$person, sum))) / 2
  }
  (adjusted(shape * (1 + 1e-5)) - adjusted(shape * (1 - 1e-5))) / 2e-5
}
shape <- uniroot(score, c(0.5, 10), tol = 1e-10)$root

write_reference(list(
  list(family = "gamma", outcome = "cost", coef = unname(coef(costs)[slopes])),
  list(family = "negative_binomial", outcome = "falls",
       coef = unname(coef(at_shape(shape))[slopes]), shape = shape)
), "profiled")
