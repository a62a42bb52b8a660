"""Size limits. Input past one of them is refused at once."""

MAX_COLUMNS = 2_000
# A factor's levels and sparse columns cost the rows little, but the covariance is still dense.
MAX_SPARSE_COLUMNS = MAX_LEVELS = 6_000
MAX_DENSE_VALUES = 500_000_000  # of a sparse design, where something needs it dense
# Of the absorbed factors beside the largest. Leverages need a square matrix of that size.
MAX_CROSSED_LEVELS = 10_000
# In a logistic model each of those levels is a parameter, and every step inverts that matrix.
MAX_LOGISTIC_LEVELS = 5_000
MAX_ROWS = 500_000_000
MAX_THREADS = 1024
# Squares and ratios of values in this range stay inside double precision.
MAX_MAGNITUDE = 1e50
# Efron's method visits every tied event, so frequencies cost time that rows do not show.
MAX_EFRON_REPEATS = 10_000_000
# A time-varying effect takes a term for each different value at risk at each event time. The
# larger of these two limits holds.
MAX_SPLIT_ROWS = 5_000_000
MAX_SPLITS_PER_ROW = 10
# Each prediction's Satterthwaite degrees of freedom may take a term from every cluster.
MAX_DF_TERMS = 1_000_000_000
# Counts above this are no longer whole numbers in double precision.
MAX_COUNT = 1e15
# scale(), splines and the like learn from the repeated rows, which are built for them.
MAX_TRANSFORM_REPEATS = 2_000_000

# In the collinearity test, each repeat of a row draws its own residual.
MAX_REPEATS = 5_000_000
# select() prunes its search, except under the penalized criteria.
MAX_SEARCHED_TERMS = 40
MAX_ENUMERATED_TERMS = 20
MAX_TOP = 1_000_000
# standardize() holds all its scenarios' columns at once: at most 4 GB of them.
MAX_SCENARIO_VALUES = 500_000_000

# A saved model's covariance takes 10 to 60 bytes for each pair of coefficients.
MAX_SAVED_BYTES = 200_000_000
MAX_SAVED_DEPTH = 100  # of the operations in one of its terms

MAX_SUBGROUPS = 50
MAX_CURVE_POINTS = 50_000_000
# Curves with time-varying effects, and restricted means, take terms at every event time.
MAX_CURVE_TERMS = 1_000_000_000
