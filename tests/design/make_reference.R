# Writes tests/reference/design_terms.json: what brms makes of each formula, on one simulated table.
# Run from the repository's root: Rscript tests/design/make_reference.R
suppressMessages({library(brms); library(splines)})
set.seed(1)
n <- 96
d <- expand.grid(a = c("low", "mid", "high"), b = c("no", "yes"), c = c("u-1", "v 2"), r = 1:8,
                 stringsAsFactors = FALSE)[1:3]
d$x <- round(rnorm(n), 2); d$z <- round(runif(n, 0.2, 3), 2); d$w <- round(runif(n, 0, 24), 1)
d$o <- sample(c("xs", "s", "m", "l", "xl"), n, TRUE); d$flag <- runif(n) < 0.5
d$k <- sample(c(1, 2, 10), n, TRUE); d$m <- sample(2:6, n, TRUE)
d$g <- sample(1:12, n, TRUE); d$h <- sample(c("p", "q", "r"), n, TRUE)
d$arm <- ifelse(d$g <= 5, "A", "B")
plain <- d
d$y <- rnorm(n)
d$a <- factor(d$a, c("low", "mid", "high")); d$o <- ordered(d$o, c("xs", "s", "m", "l", "xl"))

terms <- c(
  "0 + a + b", "0 + x + a", "0 + a*b", "0 + a*x", "0 + x*a", "0 + a:x", "0 + a:x + b",
  "0 + a:b:c", "0 + a + a:b:x", "b:a + a", "b:x + a*x", "x:a + x:b", "x:z + x:a", "a + b + a:b:x",
  "a/b/c", "a/x", "a/(x + z)", "a*b + c:x", "a*b*x - a:b", "a + a:b + a:b:c", "(a + b + x)^3",
  "0 + o", "o", "o*b", "b + b:o", "0 + o:x", "flag*a", "flag:x", "0 + flag + b", "0 + Intercept + a*b",
  "0 + Intercept + a:x", "c", "c*x", "poly(x, 3)*b", "poly(x, 1)", "poly(x, 2, raw = TRUE)",
  "poly(x, degree = 2):a", "poly(x, 2):poly(z, 2)", "scale(x, scale = FALSE)", "scale(z, center = FALSE)",
  "scale(z, 1, 2)", "scale(log(z))*b", "I(scale(x)^2)", "bs(x)", "bs(x, df = 6)", "bs(x, 4, degree = 2)",
  "bs(z, knots = c(1, 2))", "0 + bs(x, df = 5, intercept = TRUE)", "bs(z, df = 5, Boundary.knots = c(0.5, 2.5))",
  "ns(x)", "ns(x, 4)", "ns(z, knots = c(1, 2))", "0 + ns(x, df = 4, intercept = TRUE)",
  "ns(z, df = 3, Boundary.knots = c(0.5, 2.5))", "log2(z) + log1p(w) + abs(x)", "log10(z)", "log(z, 3)",
  "log(z + 0.5)", "sin(2*3.14*w/24) + cos(w)", "tanh(x) + floor(w) + round(z, 1) + plogis(z)",
  "I(w %% 5) + I(w %/% 5)", "I(x*1e-4) + I(z*1e5)", "I(x - mean(x))", "I((z - min(z))/(max(z) - min(z)))",
  "I(x/sd(x)) + I(z > median(z))", "pmin(x, 0) + pmax(x, z, 1)", "ifelse(x > 0, x, 0)",
  "ifelse(b == 'yes', 0.5, -0.5)", "ifelse(x > 0, 'pos', 'neg')", "I(a == 'mid')", "I(a != 'mid' & !flag)",
  "I(a %in% c('low', 'high'))", "I(k %in% 1:2)", "I(o >= 'm')", "I(flag*x)", "as.numeric(o)", "as.integer(w)",
  "as.numeric(flag)", "as.factor(k)", "ordered(k)", "factor(k, ordered = TRUE)", "factor(a)",
  "factor(h, levels = c('r', 'p', 'q'))", "factor(k, labels = c('one', 'two', 'ten'))", "factor(k):x",
  "relevel(a, ref = 'high')", "relevel(factor(k), 2)", "interaction(a, b)", "interaction(b, a, sep = '_')",
  "x + offset(log(z)) + offset(w)",
  "(0 + a + b | g)", "(0 + a:b | g)", "(a:x | g)", "(b:a + a | g)", "(0 + x + b | g)", "(o | g)",
  "(poly(x, 2) | g)", "(scale(x) || h)", "(flag | g:h)", "(1 | h/g)", "(1 | k) + (x | c)",
  "(x | gr(g, by = arm))", "(1 | g:h:b)",
  "mo(o)", "mo(m) + x", "mo(o)*x", "x*mo(o)", "mo(o)*b", "mo(o):a", "mo(o):x + mo(m)"
)
smooths <- c(
  "s(x)", "s(w, k = 5)", "s(z, k = 25)", "s(x, bs = 'cr')", "s(w, bs = 'cr', k = 4)", "s(w, bs = 'cc')",
  "s(w, bs = 'cc', k = 5)", "s(x, by = a)", "s(x, by = o, k = 5)", "s(x, by = z)", "s(x, by = z, bs = 'cr')",
  "s(w, by = z, bs = 'cc')", "s(log(z))", "x + s(x) + s(z, by = b)", "s(x, z)", "s(x, z, k = 12, by = b)"
)
# Successive differences, from their definition: invert the matrix of what the coefficients estimate.
contr.sdif <- function(levels) {
  k <- length(levels)
  structure(solve(rbind(1 / k, diff(diag(k))))[, -1], dimnames = list(levels, paste0(levels[-1], "-", levels[-k])))
}
coded <- list(sum = "contr.sum", helmert = "contr.helmert", sdif = "contr.sdif", poly = "contr.poly")

# Three weighted sums stand for each column, which keeps the file small.
probe <- sin(outer(1:3, (1:n)^2))
sums <- function(X) unname(signif(probe %*% as.matrix(X), 11))
standata_of <- function(rhs, data = d) make_standata(as.formula(paste("y ~", rhs)), data)
frame_of <- function(rhs, data) {
  parsed <- brmsterms(bf(as.formula(paste("y ~", rhs))))
  brms:::brmsframe(parsed, brms:::validate_data(data, parsed))
}

one_term <- function(rhs, data = d) {
  s <- standata_of(rhs, data)
  frame <- frame_of(rhs, data)
  out <- list(formula = rhs, columns = I(colnames(s$X)), sums = sums(s$X))
  if (!is.null(s$offsets)) out$offset <- sums(s$offsets)
  re <- frame$frame$re
  out$groups <- lapply(unique(re$id), function(id) {
    rows <- re[re$id == id, ]
    levels <- attr(re, "levels")[[rows$group[1]]]
    list(name = rows$group[1], coefs = I(rows$coef), levels = I(as.vector(levels)),
         codes = sums(s[[paste0("J_", id)]] - 1), by = I(as.vector(s[[paste0("Jby_", id)]]) - 1),
         sums = sums(sapply(rows$cn, function(j) s[[paste0("Z_", id, "_", j)]])))
  })
  sp <- frame$dpars$mu$frame$sp
  out$monotonic <- lapply(seq_len(NROW(sp)), function(i) {
    # Counted here, since for mo(o):a the Stan code of brms multiplies every level's effect by Csp_1.
    crossed <- grepl(":", sp$coef)
    weight <- if (crossed[i]) s[[paste0("Csp_", cumsum(crossed)[i])]] else 1
    list(label = sp$coef[i], steps = s$Jmo[i], sums = sums(s[[paste0("Xmo_", i)]] * weight))
  })
  out
}

one_smooth <- function(rhs, data = d) {
  s <- standata_of(rhs, data)
  columns <- attr(s$Xs, "smcols")
  labels <- frame_of(rhs, data)$dpars$mu$frame$sm$label
  curves <- lapply(seq_along(columns), function(i) {
    Z <- s[[paste0("Zs_", i, "_1")]]; X <- s$Xs[, columns[[i]], drop = FALSE]
    list(label = labels[i], n_penalized = ncol(Z), linear = I(as.character(colnames(X))), covariance = sums(tcrossprod(Z) %*% t(probe)),
         projection = sums(if (ncol(X)) qr.fitted(qr(X), t(probe)) else 0 * t(probe)),
         linear_size = signif(sum(X^2), 11))
  })
  list(formula = rhs, curves = curves)
}

with_contrasts <- lapply(names(coded), function(scheme) {
  e <- d
  contrasts(e$a) <- get(coded[[scheme]])(levels(e$a))
  c(one_term("a*b + (a | g)", e), scheme = scheme)
})
# brms takes the scheme in C() for a missing column, so these come from R's model.matrix.
with_c <- lapply(c("C(a, sum)", "C(a, contr.helmert)*x", "C(a, poly)", "C(o, treatment)"), function(rhs) {
  X <- brms:::get_model_matrix(as.formula(paste("~", rhs)), d)
  list(formula = rhs, columns = I(colnames(X)), sums = sums(X), groups = list(), monotonic = list())
})
# Thin plate splines of two variables change a little with a common unit, so these are on the unit scale.
unit <- d
unit[c("x", "z")] <- d[c("x", "z")] / sqrt(mean(sapply(d[c("x", "z")], function(v) mean((v - mean(v))^2))))
jsonlite::write_json(
  list(data = as.list(plain), terms = c(lapply(terms, one_term), with_contrasts, with_c),
       smooths = lapply(smooths, function(rhs) one_smooth(rhs, if (grepl("x, z", rhs)) unit else d))),
  "tests/reference/design_terms.json", auto_unbox = TRUE, digits = NA
)
