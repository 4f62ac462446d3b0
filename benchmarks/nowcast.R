# surveillance::nowcast for each area in turn, by its method for truncated delays without MCMC.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "given.R"))
suppressMessages(library(surveillance))

now <- as.Date("2020-01-01")  # only differences matter
when <- now - seq_len(given$scored) + 1
failed <- 0

one_area <- function(area) {
  rows <- rep(which(given$area == area), given$count[given$area == area])
  cases <- data.frame(event = now - given$ago[rows], report = now - given$ago[rows] + given$delay[rows])
  seen <- sapply(when, function(day) sum(cases$event == day))
  daily <- tabulate(given$ago[rows] + 1, max(given$ago) + 1)[-seq_len(given$max_delay)]
  prior <- structure("poisgamma", mean.lambda = mean(daily) + 0.1, var.lambda = var(daily) + mean(daily) + 0.5)
  control <- list(
    dRange = seq(now - max(given$ago), now, by = 1), N.tInf.prior = prior,
    N.tInf.max = max(300, 2 * daily, 2 * seen), predPMF = TRUE
  )
  tryCatch({
    fit <- suppressMessages(
      nowcast(now, when, cases, "event", "report", "bayes.trunc", D = given$max_delay, control = control)
    )
    masses <- lapply(fit@predPMF[as.character(when)], `[[`, "bayes.trunc")
    sapply(masses, function(mass) findInterval(given$levels, cumsum(mass), left.open = TRUE))
  }, error = function(error) {
    failed <<- failed + 1
    rep(seen, each = length(given$levels))
  })
}

began <- cpu()
quantiles <- unlist(lapply(seq_len(given$areas) - 1, one_area))
answer(list(seconds = cpu() - began, failed = failed, quantiles = unname(quantiles)))
