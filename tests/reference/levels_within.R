# Writes levels_within.json: multinomial and ordinal models with strata, by clogit on expanded data.
library(survival)
source("common.R")

data <- load_data("simulated.visits")
X <- as.matrix(data[c("x", "treated")])
top <- max(data$y)
people <- split(seq_len(nrow(data)), data$person)

# The distinct orders of some values, the given one first.
orders <- function(values) {
  if (length(values) == 1) return(matrix(values))
  do.call(rbind, lapply(unique(values), function(v) cbind(v, orders(values[-match(v, values)]))))
}

# A row for each order of a person's outcomes, with the sums of the columns at each of the levels.
arrangements <- function(rows, y, levels, set) {
  ways <- orders(y[rows])
  sums <- lapply(levels, function(level) (ways == level) %*% X[rows, , drop = FALSE])
  data.frame(
    seen = seq_len(nrow(ways)) == 1, person = data$person[rows[1]], set = set,
    shift = drop((ways > 0) %*% data$shift[rows]), sums = I(do.call(cbind, sums))
  )
}

tight <- coxph.control(eps = 1e-13, toler.chol = 1e-14)
model <- seen ~ sums + offset(shift) + strata(set)
values <- function(fit) list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))))

by_level <- do.call(rbind, Map(arrangements, people, list(data$y), list(1:top), names(people)))
multinomial <- clogit(model, by_level, method = "breslow", control = tight)

# clogit's exact method has no sandwich, but with one case in a set Breslow's is exact too.
by_cut <- do.call(rbind, lapply(1:top, function(cut) {
  do.call(rbind, Map(arrangements, people, list(data$y >= cut), 1, paste(names(people), cut)))
}))
ordinal <- clogit(model, by_cut, method = "breslow", cluster = person, control = tight)
blown_up <- merge(data, data.frame(cut = 1:top))
exact <- clogit(y >= cut ~ x + treated + offset(shift) + strata(person, cut), blown_up, control = tight)
stopifnot(abs(coef(exact) - coef(ordinal)) < 1e-9)

write_reference(list(values(multinomial), values(ordinal)), "levels_within")
