# Times glmnet on the arrays that contestants.py wrote to a folder, and writes the answer there.
suppressMessages(library(glmnet))
options(warn = -1)  # the loose end of the ladder of tolerances draws warnings
args <- commandArgs(trailingOnly = TRUE)
task <- args[2]
at <- function(name) file.path(args[1], name)
read <- function(name) readBin(at(name), "double", file.size(at(name)) / 8)
write <- function(name, value) writeBin(as.double(value), at(paste0(name, ".out")))

y <- read("y")
alphas <- read("alphas")
folds <- read("folds")
x <- if (file.exists(at("indptr"))) {
  indptr <- as.integer(read("indptr"))
  new("dgCMatrix", x = read("x"), i = as.integer(read("indices")), p = indptr,
      Dim = c(length(y), length(indptr) - 1L))
} else {
  matrix(read("x"), nrow = length(y))
}

family <- if (args[3] == "gamma") Gamma(link = "log") else args[3]
run <- function(solver, ...) solver(
  x, y, family = family, alpha = as.double(args[4]), lambda = alphas, standardize = FALSE,
  control = list(thresh = as.double(args[5]), maxit = 1e8), ...
)
times <- c()
while (length(times) < 2 || sum(times) < 0.3) {
  start <- Sys.time()
  fit <- if (task == "cv") run(cv.glmnet, foldid = folds) else run(glmnet)
  times <- c(times, as.double(Sys.time() - start, units = "secs"))
}
write("seconds", min(times))
if (task == "cv") {
  write("curve", fit$cvm)
} else {
  if (args[3] == "multinomial") {  # a column for each class, at the last alpha
    last <- length(fit$lambda)
    fit$beta <- do.call(cbind, lapply(fit$beta, function(beta) beta[, last, drop = FALSE]))
    fit$a0 <- fit$a0[, last]
  }
  write("values", fit$beta@x)
  write("indices", fit$beta@i)
  write("indptr", fit$beta@p)
  write("intercepts", fit$a0)
}
