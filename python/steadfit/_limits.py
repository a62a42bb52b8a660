"""Size limits. Input past one of them is refused at once."""

MAX_COLUMNS = 2_000
MAX_LEVELS = 1_000
MAX_ROWS = 500_000_000
# Squares and ratios of values in this range stay inside double precision.
MAX_MAGNITUDE = 1e50
# Efron's method visits every tied event, so frequencies cost time that rows do not show.
MAX_EFRON_REPEATS = 10_000_000
# Counts above this are no longer whole numbers in double precision.
MAX_COUNT = 1e15
# scale(), splines and the like learn from the repeated rows, which are built for them.
MAX_TRANSFORM_REPEATS = 2_000_000
