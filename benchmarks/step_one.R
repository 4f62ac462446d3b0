# Step 1 by mgcv's bam: the same model, and the quickest one like it. Neither makes draws.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "given.R"))
suppressMessages(library(mgcv))

area <- factor(seq_along(given$y))
neighbours <- split(given$adj, rep(area, given$num))
table <- list(y = given$y, X = given$X[, -1], shift = given$offset, area = area, own = area)

timed <- function(formula, family) {
  began <- cpu()
  fit <- bam(formula, family = family, data = table, discrete = TRUE)
  list(seconds = cpu() - began, log_mean = unname(log(fitted(fit))))
}
answer(list(
  "full rank with a local term" = timed(
    y ~ X + offset(shift) + s(area, bs = "mrf", xt = list(nb = neighbours), k = 500) + s(own, bs = "re"),
    poisson()
  ),
  "rank 100, negative binomial" = timed(
    y ~ X + offset(shift) + s(area, bs = "mrf", xt = list(nb = neighbours), k = 100), nb()
  )
))
