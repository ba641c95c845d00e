# Records BayesFactor's results with random slopes, and its posterior R squared, on public data.
#
#   Rscript scripts/bayes_slopes_reference.R ../shared/data tests/analysis/stats/r_slopes.json
#
# tests/analysis/stats/test_statistics_bayes.py rebuilds the same tables in pandas.

packages <- c("BayesFactor", "jsonlite")
for (name in packages) suppressPackageStartupMessages(library(name, character.only = TRUE))
paths <- commandArgs(trailingOnly = TRUE)
stopifnot(length(paths) == 2)
read <- function(file) read.csv(file.path(paths[1], "vrizzi2025", file), na.strings = "")
options(BFprogress = FALSE)
set.seed(1)

# BayesFactor's time grows with the cube of the random effects, so `compare` takes few people.
people <- subset(read("participants.csv"), wave == "test", -wave)
people$group <- factor(ifelse(people$anxiety >= 9, "high", "low"))
trials <- read("trials.csv")
trials$correct <- as.numeric(trials$choice == trials$best)
trials$quarter <- paste0("q", (trials$trial - 1) %/% 5 + 1)
trials$half <- ifelse(trials$trial > 10, "second", "first")

compare <- function(within, models, n = 12) {
  trials <- subset(trials, participant <= n)
  table <- merge(aggregate(trials["correct"], trials[c("participant", within)], mean), people)
  table[c("participant", within)] <- lapply(table[c("participant", within)], factor)
  table$anxiety <- table$anxiety - mean(table$anxiety)
  slopes <- unlist(lapply(seq_len(length(within) - 1), combn, x = within, paste, collapse = ":"))
  random <- c("participant", paste0(slopes, ":participant"))
  # The simple sampler draws from the prior, so its weights are bounded and its stated error holds.
  fit <- function(model) {
    formula <- reformulate(c(setdiff(model, "null"), random), "correct")
    lmBF(formula, table, whichRandom = "participant", method = "simple", iterations = 100000)
  }
  null <- fit("null")
  rows <- lapply(models, function(model) {
    found <- fit(model)
    against <- extractBF(found / null, logbf = TRUE)
    # Draws on the scale of BayesFactor's own design matrix, whose columns come first.
    design <- model.matrix(found)
    draws <- posterior(found, iterations = 10000, unreduce = FALSE)[, seq_len(ncol(design))]
    fitted <- as.matrix(design %*% t(as.matrix(draws)))
    explained <- apply(fitted, 2, var)
    r_squared <- explained / (explained + apply(table$correct - fitted, 2, var))
    data.frame(
      model = model, log_bf10 = against$bf, error = against$error, r_squared = mean(r_squared),
      r_squared_low = quantile(r_squared, 0.025), r_squared_high = quantile(r_squared, 0.975)
    )
  })
  as.list(do.call(rbind, rows))
}

write_json(list(
  versions = list(R = as.character(getRversion()), BayesFactor = format(packageVersion("BayesFactor"))),
  between = compare(c("wave", "domain"), c(
    "domain", "group", "wave + domain + wave:domain", "domain + group + domain:group"
  )),
  covariate = compare(c("wave", "domain"), c("anxiety", "domain + anxiety + domain:anxiety")),
  four_levels = compare(c("domain", "quarter"), c("quarter", "domain + quarter + domain:quarter")),
  three_factors = compare(c("wave", "domain", "half"), c("half", "domain + half + domain:half"), 5)
), paths[2], digits = I(6), auto_unbox = TRUE, pretty = TRUE)
