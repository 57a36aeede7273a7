"""The largest inputs that distreg accepts. Past one of these it raises `LimitError` at once."""

# Formulas, and every other text that is read as an R expression.
MAX_TEXT_LENGTH = 200_000  # characters in one text
MAX_NESTING = 50  # brackets, calls, signs and powers inside one another
MAX_TERMS = 10_000  # terms of one formula, once `*`, `:`, `/` and `^` are expanded
MAX_INTERACTION_ORDER = 32  # variables in one interaction
MAX_EXPANSION_STEPS = 1_000_000  # terms formed on the way to those, repeats included
MAX_FORMULAS = 1_000  # parameters that have a formula in one model
