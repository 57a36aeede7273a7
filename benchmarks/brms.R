# brms's side of a fit, through cmdstanr. Its one argument is a task in JSON; it answers as worker.py does.
say <- function(...) {
  cat("\n@result ", jsonlite::toJSON(list(...), auto_unbox = TRUE, digits = NA), "\n", sep = "")
  flush(stdout())
}
if (!all(nzchar(c(system.file(package = "brms"), system.file(package = "cmdstanr"))))) {
  cat('\n@result {"result": {"skipped": "brms or cmdstanr is not installed"}}\n')
  quit()
}
# brms needs rstan only once it has sampled, which is too late to learn that it does not load.
invisible(tryCatch(
  suppressMessages({library(brms); loadNamespace("rstan"); cmdstanr::cmdstan_path()}),
  error = function(error) {
    say(result = list(skipped = paste("brms cannot run:", conditionMessage(error))))
    quit()
  }
))
task <- jsonlite::fromJSON(commandArgs(TRUE)[1], simplifyDataFrame = FALSE)
study <- task$study
options(cmdstanr_write_stan_file_dir = Sys.getenv("DISTREG_CACHE"))

data <- read.csv(file.path(task$folder, paste0(study$data, ".csv")))
for (name in intersect(c("person", "item", "rotate", "g"), names(data))) data[[name]] <- factor(data[[name]])
family <- if (study$family == "mixture") mixture(gaussian, gaussian) else
  do.call(brmsfamily, c(study$family, study$links))
formula <- do.call(bf, c(lapply(study$formulas, as.formula), study$fixed, nl = study$nl))
priors <- Reduce(`+`, lapply(study$priors, function(row) {
  do.call(set_prior, setNames(row, sub("class_", "class", sub("text", "prior", names(row)))))
}))

# From random starts, a predicted ndt exceeds some response time.
init <- NULL
if (any(startsWith(study$formulas, "ndt"))) {
  sizes <- standata(formula, data, family = family)
  start <- list(Intercept_ndt = -3, b_ndt = array(0, sizes$Kc_ndt))
  for (i in sub("M_", "", grep("^M_", names(sizes), value = TRUE))) {
    m <- sizes[[paste0("M_", i)]]
    start[[paste0("sd_", i)]] <- array(0.1, m)
    start[[paste0("z_", i)]] <- matrix(0, m, sizes[[paste0("N_", i)]])
  }
  init <- rep(list(start), task$chains)
}

draws <- if (is.null(task$draws)) 1000 else task$draws
say(started = Sys.getpid())
seconds <- system.time(
  fit <- brm(formula, data, family, priors, chains = task$chains, cores = task$cores, warmup = draws,
             iter = 2 * draws, init = init, seed = 1, backend = "cmdstanr", refresh = 0)
)[["elapsed"]]
say(finished = TRUE)

printed <- grep("^(r_|lp|Intercept|z_|L_)", variables(fit), value = TRUE, invert = TRUE)
table <- posterior::summarise_draws(as_draws_array(fit, printed), "rhat", "ess_bulk", "ess_tail")
table <- table[!is.na(table$rhat), ]
divergences <- sum(nuts_params(fit, pars = "divergent__")$Value)
say(result = list(
  seconds = seconds, ess = min(table$ess_bulk),
  converged = divergences == 0 && max(table$rhat) <= 1.01 && min(table$ess_bulk, table$ess_tail) >= 400
))
