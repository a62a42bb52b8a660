# Shared by the scripts in this folder, which run from it.

# Order factor levels as Python does, and read formulaic's C(x).
invisible(Sys.setlocale("LC_COLLATE", "C"))
C <- factor

loaded <- new.env()
load_data <- function(name) {
  if (is.null(loaded[[name]])) {
    loaded[[name]] <- read.csv(pipe(paste("python export.py", name)), na.strings = "")
    for (column in names(loaded[[name]])) {
      values <- loaded[[name]][[column]]
      if (all(values %in% c("True", "False"))) loaded[[name]][[column]] <- values == "True"
    }
  }
  loaded[[name]]
}

# One case a line, with every digit. Wrap a vector in I() to keep it a list at length one.
write_reference <- function(cases, name) {
  lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(17), na = "null")
  writeLines(c("[", paste(lines, collapse = ",\n"), "]"), paste0(name, ".json"))
}
