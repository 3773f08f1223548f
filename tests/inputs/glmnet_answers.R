# Writes glmnet's answers for test_conversions.py: Rscript glmnet_answers.R > glmnet_answers.txt
suppressMessages(library(glmnet))
X <- matrix(sin((0:239)^2), 40, byrow = TRUE) %*% diag(1:6)
y <- 3 + X[, 1] - X[, 4] + cos((0:39)^2)
weights <- 1 + (0:39) %% 3

answer <- function(name, y, ...) {
  control <- list(thresh = 1e-20, maxit = 1e7, epsnr = 1e-12)
  fit <- glmnet(X, y, lambda = 0.05, control = control, ...)
  beta <- if (is.list(fit$beta)) sapply(fit$beta, as.vector) else as.vector(fit$beta)
  cat(name, sprintf("%.9f", beta), fill = 1000)
}

cat("# glmnet", format(packageVersion("glmnet")), fill = TRUE)
answer("lasso", y)
answer("unscaled", y, standardize = FALSE)
answer("ridge", y, alpha = 0)
answer("net", y, alpha = 0.3, weights = weights)
answer("offset", y, alpha = 0, offset = log(weights))
answer("origin", y, alpha = 0, intercept = FALSE)
answer("family", y, alpha = 0.3, family = gaussian())
answer("factors", y, penalty.factor = 0:5)
answer("excluded", y, penalty.factor = c(0:4, Inf))
answer("limits", y, lower.limits = -0.5, upper.limits = 0.7)
answer("binomial", y > 3, family = "binomial", alpha = 0.3)
answer("poisson", floor(abs(y)), family = "poisson", alpha = 0.3, offset = log(weights))
answer("multinomial", (y > 1) + (y > 5), family = "multinomial", alpha = 0.3)
answer("grouped", (y > 1) + (y > 5), family = "multinomial", type.multinomial = "grouped")
answer("mgaussian", cbind(y, X[, 2] - y), family = "mgaussian", alpha = 0.3)
