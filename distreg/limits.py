"""The largest inputs that distreg accepts. Past one of these it raises `LimitError` at once."""

# Formulas, and every other text that is read as an R expression.
MAX_TEXT_LENGTH = 200_000  # characters in one text
MAX_NESTING = 50  # brackets, calls, signs and powers inside one another
MAX_TERMS = 10_000  # terms of one formula, once `*`, `:`, `/` and `^` are expanded
MAX_INTERACTION_ORDER = 32  # variables in one interaction
MAX_EXPANSION_STEPS = 1_000_000  # terms formed on the way to those, repeats included
MAX_FORMULAS = 1_000  # parameters that have a formula in one model

# Processing trees: each limit is for all the trees of one model together.
MAX_TREE_TEXT = 200_000  # characters in the expressions, or in their file
MAX_TREE_BRANCHES = 2_000  # branches, once products of sums are multiplied out
MAX_TREE_DEPTH = 50  # parameters along one branch
MAX_TREE_CATEGORIES = 500  # also the limit of the categorical and multinomial families
MAX_TREE_PARAMETERS = 200

# Design matrices.
MAX_DESIGN_COLUMNS = 5_000  # columns of one matrix: population-level, of a group term or of a smooth
MAX_DESIGN_CELLS = 500_000_000  # rows times columns of one such matrix, which is 4 GB
MAX_BASIS_SIZE = 500  # `k` of a smooth, and the columns of `bs()` and `ns()`
MAX_POLYNOMIAL_DEGREE = 25  # of `poly()`, `bs()` and `ns()`
MAX_MONOTONIC_STEPS = 1_000  # steps from the lowest value of a `mo()` term to its highest
MAX_CORRELATED = 64  # group-level coefficients that share a correlation matrix

# Families whose density has a term for each of these.
MAX_THRESHOLDS = 100  # thresholds of one ordinal response, or of one of its groups
MAX_COMPONENTS = 20  # components of one mixture

# Past this, `fit.idata` leaves the log likelihood out and raises nothing.
MAX_IDATA_LOG_LIK = 25_000_000  # draws times rows, which is 200 MB

# Effects.
MAX_EFFECT_POINTS = 200_000  # points of one conditional effect or smooth, over all its conditions
MAX_CONTRASTS = 20_000  # pairs of values in one call of `average_effects`
