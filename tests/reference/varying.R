# Curves with time-varying effects: rows split at each event time, and one subject's path.
source("common.R")
library(survival)

veteran <- load_data("survival.veteran")
cuts <- sort(unique(veteran$time[veteran$status == 1]))
with_trends <- function(rows) {
  transform(rows, fading = karno * log(time), late = trt * (time > 90))
}
rows <- with_trends(survSplit(Surv(time, status) ~ ., veteran, cut = cuts))
times <- c(5, 30, 90.5, 160)
cases <- list()

for (ties in c("efron", "breslow")) {
  for (strata in c("", " + strata(celltype)")) {
    formula <- paste0("Surv(tstart, time, status) ~ trt + karno + age + fading + late", strata)
    fit <- coxph(as.formula(formula), rows, ties = ties, eps = 1e-12, toler.chol = 1e-13)
    curves <- lapply(c(1, 20, 120), function(row) {
      subject <- veteran[row, c("trt", "karno", "age", "celltype")]
      path <- data.frame(subject, tstart = c(0, head(cuts, -1)), time = cuts, status = 0, id = 1,
                         row.names = NULL)
      at <- summary(survfit(fit, with_trends(path), id = id, conf.type = "log-log"), times)
      cbind(at$surv, at$std.err, at$lower, at$upper)
    })
    cases[[length(cases) + 1]] <- list(
      formula = paste0("Surv(time, status) ~ trt + karno + age + karno:log(time) + ",
                       "trt:I(time > 90)", strata),
      ties = ties, rows = c(0, 19, 119), times = times, curves = do.call(rbind, curves))
  }
}
write_reference(cases, "varying")
