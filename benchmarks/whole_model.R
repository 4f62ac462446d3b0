# Both steps for NIMBLE, by random-walk samplers. `whole_model.py` is the same for PyMC.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "given.R"))
suppressMessages(library(nimble))
allowed <- 480  # CPU seconds of sampling, of which the first quarter tunes

code <- nimbleCode({
  for (j in 1:P) beta[j] ~ dnorm(0, sd = beta_sd[j])
  smooth_sd ~ dexp(1 / count_sd)
  local_sd ~ dexp(1 / count_sd)
  smooth[1:N] ~ dcar_normal(adj[1:L], weights[1:L], num[1:N], 1 / smooth_sd^2, zero_mean = 1)
  field[1:N] ~ dcar_normal(adj[1:L], weights[1:L], num[1:N], 1, zero_mean = 1)
  common ~ dnorm(0, 1)
  for (t in 1:M) {
    score[t] ~ dnorm(0, 1)
    term_sd[t] <- prior_sd[t] * (is_fixed[t] - (1 - is_fixed[t]) * log(phi(-sqrt(tie) * common - sqrt(1 - tie) * score[t])))
  }
  for (k in 1:K) {
    unit[k] ~ dnorm(0, 1)
    scaled[k] <- unit[k] * term_sd[term_of[k]]
  }
  low_rank[1:N] <- (D[1:N, 1:K] %*% scaled[1:K])[, 1]
  shares[1:2] ~ dmnorm(share_mean[1:2], cov = share_cov[1:2, 1:2])
  level ~ dnorm(0, sd = 20)
  for (i in 1:N) {
    trend[i] <- inprod(X[i, 1:P], beta[1:P]) + smooth[i]
    eta[i] ~ dnorm(trend[i], sd = local_sd)
    expected[i] <- exp(offset[i] + eta[i])
    y[i] ~ dpois(expected[i])
    kind[i] ~ dcat(tail_weights[1:3])
    heavy[i] ~ dnorm(0, sd = tail_scales[kind[i]])
    small_z[i] ~ dnorm(0, 1)
    unusual_z[i] ~ dnorm(0, 1)
    away[i] <- level - base[i] - low_rank[i] - term_sd[1] * field[i] - term_sd[2] * heavy[i] -
      shares[1] * (smooth[i] + share_offset[i, 1]) - shares[2] * (eta[i] - trend[i] + share_offset[i, 2]) -
      term_sd[3] * small[i] * small_z[i] - term_sd[4] * unusual[i] * unusual_z[i]
    bent[i] <- max(min(away[i], bend) + bend, 0)^2 / (4 * bend) + max(away[i] - bend, 0)
    cases[i] <- expected[i] * exp(bent[i])
  }
  overall <- log(sum(expected[1:N]) / sum(cases[1:N]))
  stated ~ dnorm(overall, sd = stated_sd)
})

N <- length(given$y)
sizes <- list(N = N, P = ncol(given$X), L = length(given$adj), M = length(given$prior_sd), K = ncol(given$D))
observed <- c("y", "stated", "tail_scales")
zeros <- function(n) rep(0, n)
start <- list(
  beta = zeros(sizes$P), smooth_sd = 0.5, local_sd = 0.3, smooth = zeros(N), field = zeros(N),
  common = 0, score = zeros(sizes$M), unit = zeros(sizes$K), shares = given$share_mean, level = 0.1,
  eta = log(given$y + 0.5) - given$offset, kind = rep(1, N), heavy = zeros(N), small_z = zeros(N),
  unusual_z = zeros(N)
)

began <- cpu()
model <- nimbleModel(code, c(sizes, given[!names(given) %in% observed]), given[observed], start)
# Every area bears on the stated rate, so the search for conjugate nodes takes over half an hour.
# The CAR sampler searches whatever its options say, and here it would find none.
assignInNamespace("CAR_checkConjugacy", function(...) FALSE, "nimble")
watched <- c("beta", "smooth_sd", "local_sd", "score", "cases", "overall")
chain <- buildMCMC(configureMCMC(model, monitors = watched, useConjugacy = FALSE))
chain <- compileNimble(model, chain)$chain
built <- cpu()
set.seed(1)
chain$run(10, progressBar = FALSE)
while (cpu() - built < allowed) chain$run(10, reset = FALSE, progressBar = FALSE)
seconds <- cpu() - built
draws <- as.matrix(chain$mvSamples)
message(nrow(draws), " iterations")
draws <- draws[-seq_len(nrow(draws) / 4), ]

of <- function(pattern) draws[, grep(pattern, colnames(draws)), drop = FALSE]
least <- function(values) min(coda::effectiveSize(values))
answer(list(
  compiling = built - began,
  tuning = seconds / 4,
  sampling = seconds * 3 / 4,
  effective = list(
    "coefficients" = least(of("^beta")),
    "standard deviations" = least(of("_sd$|^score")),
    "expected true counts" = least(log(of("^cases"))),
    "the overall rate" = least(of("^overall"))
  ),
  log_true = colMeans(log(of("^cases")))
))
