# Writes what R and brms make of random formulas and expressions:
#   Rscript tests/formula/reference.R 150 > tests/reference/formulas.tsv
set.seed(1)
count <- as.integer(commandArgs(TRUE)[1])
one <- function(...) sample(c(...), 1)
row <- function(...) cat(paste(..., sep = "\t"), "\n", sep = "")
maybe_bracket <- function(text) if (runif(1) < 0.6) paste0("(", text, ")") else text

# "-" stays among the outer terms, where it cannot leave an interaction with an empty side.
crossed <- function(depth) {
  if (depth == 0 || runif(1) < 0.2) return(one("a", "b", "c", "d", "e", "log(x)", "rt.ms"))
  if (runif(1) < 0.12) return(paste0("((", crossed(depth - 1), " + ", crossed(depth - 1), ")^", one(2, 3), ")"))
  maybe_bracket(paste(crossed(depth - 1), one("+", "+", "*", ":", ":", "/", "%in%"), crossed(depth - 1)))
}
for (i in seq_len(count)) {
  text <- crossed(2)
  for (j in seq_len(one(0, 1, 2, 3))) {
    text <- paste(text, one("+", "+", "-"), one(crossed(2), crossed(1), crossed(1), one("0", "1", "(a - 1)")))
  }
  plain <- terms(as.formula(paste("~", text)))
  labels <- function(x) paste(attr(terms(x), "term.labels"), collapse = ";")
  row("terms", text, attr(plain, "intercept"), labels(plain), labels(brms:::terms_fe(plain)))
}

number <- function() {
  one(sprintf("%de%d", one(1, 1, 12, 123, 5), one(-7:16)), sprintf("%.*g", one(1:17), runif(1) * 10^one(-6:8)), "0", "1.50")
}
arithmetic <- function(depth) {
  if (depth == 0) return(one("x", "rt.ms", "`r t`", number(), number(), "TRUE", "NA", "'a\"b'"))
  switch(one(1, 1, 1, 2, 3, 4),
    paste(arithmetic(depth - 1), one("+", "-", "*", "/", "^", "**", ":", "%%", "%/%", "%in%", "&", "|"), arithmetic(depth - 1)),
    paste0(one("-", "+"), arithmetic(depth - 1)),
    paste0("(", one("", "!"), arithmetic(depth - 1), one("==", "<=", ">", "!="), "x)"),
    paste0("f(", arithmetic(depth - 1), ",k=", arithmetic(0), ")"))
}
prefix <- function(e) {
  if (!is.call(e)) return("_")
  if (identical(e[[1]], quote(`(`))) return(prefix(e[[2]]))
  paste0("[", as.character(e[[1]]), paste0(vapply(as.list(e)[-1], prefix, ""), collapse = ""), "]")
}
for (i in seq_len(count)) {
  text <- paste0("I(", arithmetic(one(1, 2, 3)), ")")
  row("expression", text, deparse1(str2lang(text)), prefix(str2lang(text)))
}
