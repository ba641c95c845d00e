# Records what R gives on the public data sets, for the tests of choicegym.analysis.stats.
#
#   Rscript scripts/statistics_reference.R ../shared/data tests/analysis/stats/r_reference.json
#
# The tests rebuild the same tables in pandas (tests/analysis/stats/conftest.py).

packages <- c("afex", "emmeans", "lme4", "BayesFactor", "bayestestR", "pwr", "jsonlite")
for (name in packages) suppressPackageStartupMessages(library(name, character.only = TRUE))
paths <- commandArgs(trailingOnly = TRUE)
stopifnot(length(paths) == 2)
read <- function(file) read.csv(file.path(paths[1], file), na.strings = "")
options(contrasts = c("contr.sum", "contr.poly"), BFprogress = FALSE)
emm_options(msg.interaction = FALSE)
set.seed(1)

# Tables ------------------------------------------------------------------------------------------

people <- subset(read("vrizzi2025/participants.csv"), wave == "test", -wave)
people$group <- factor(ifelse(people$anxiety >= 9, "high", "low"), c("low", "high"))
people$mood <- cut(people$depression, c(-1, 2, 8, Inf), c("a", "b", "c"))
people$anxiety_c <- people$anxiety - mean(people$anxiety)
people$depression_c <- people$depression - mean(people$depression)

vrizzi <- read("vrizzi2025/trials.csv")
vrizzi$correct <- as.numeric(vrizzi$choice == vrizzi$best)
vrizzi$half <- ifelse(vrizzi$trial > 10, "second", "first")
vrizzi$quarter <- paste0("q", (vrizzi$trial - 1) %/% 5 + 1)
cells <- function(trials, factors, join = people) {
  table <- aggregate(trials["correct"], trials[c("participant", factors)], mean)
  if (!is.null(join)) table <- merge(table, join)
  table[c("participant", factors)] <- lapply(table[c("participant", factors)], factor)
  table
}

radulescu <- subset(read("radulescu2020/trials.csv"), !is.na(choice) & !is.na(best))
radulescu <- subset(radulescu, !is.na(left) & !is.na(right))
radulescu$correct <- as.numeric(radulescu$choice == radulescu$best)
radulescu$pair <- paste0(pmin(radulescu$left, radulescu$right), pmax(radulescu$left, radulescu$right))
radulescu$half <- ifelse(radulescu$trial > 88, "second", "first")
radulescu$side <- ifelse(radulescu$best == radulescu$left, "left", "right")

reiter <- subset(read("reiter2017/trials.csv"), !is.na(choice))
reiter$correct <- as.numeric(reiter$choice == reiter$best)
reiter$quarter <- paste0("q", (reiter$trial - 1) %/% 40 + 1)
reiter$half <- ifelse(reiter$trial > 80, "second", "first")
reiter$option <- paste0("o", reiter$best)
reiter$time <- reiter$trial / 160

two_by_two <- cells(vrizzi, c("wave", "domain"))
quarters <- cells(vrizzi, c("domain", "quarter"))
scores <- cells(vrizzi, character())
out <- list(versions = c(
  list(R = as.character(getRversion())),
  sapply(packages, function(name) as.character(packageVersion(name)), simplify = FALSE)
))

# ANOVA -------------------------------------------------------------------------------------------

fit_anova <- function(table, ...) {
  suppressWarnings(suppressMessages(
    aov_ez("participant", "correct", table, factorize = FALSE, include_aov = TRUE, ...)
  ))
}
anova_rows <- function(fit) {
  table <- anova(fit, es = "pes", correction = "GG")
  sphericity <- suppressWarnings(summary(fit))$sphericity.tests
  mauchly <- if (length(sphericity)) unclass(sphericity)[, 2, drop = FALSE]
  data.frame(
    term = gsub("_c", "", rownames(table)), df1 = table[["num Df"]], df2 = table[["den Df"]],
    F = table$F, p = table[["Pr(>F)"]], partial_eta_squared = table$pes,
    mauchly_p = if (is.null(mauchly)) NA else mauchly[match(rownames(table), rownames(mauchly))],
    n = nrow(fit$data$wide)
  )
}
mixed <- fit_anova(two_by_two, within = c("wave", "domain"), between = "group")
both <- fit_anova(quarters, within = c("domain", "quarter"), between = "mood", covariate = "anxiety_c")
out$anova <- lapply(list(
  between = mixed,
  covariate = fit_anova(two_by_two, within = c("wave", "domain"), covariate = "anxiety_c"),
  both = both,
  two_between = fit_anova(two_by_two,
    within = c("wave", "domain"), between = c("group", "mood"),
    covariate = c("anxiety_c", "depression_c")
  ),
  three_within = fit_anova(cells(radulescu, c("pair", "half", "side"), NULL),
    within = c("pair", "half", "side")
  ),
  one_within = fit_anova(cells(reiter, "quarter", NULL), within = "quarter")
), anova_rows)

pair_rows <- function(means) {
  table <- summary(pairs(means, reverse = TRUE), by = NULL, adjust = "bonferroni")
  data.frame(
    difference = table$estimate, se = table$SE, df = table$df, t = table$t.ratio,
    p_corrected = table$p.value
  )
}
out$post_hoc <- list(
  cells = pair_rows(emmeans(mixed, ~ group * domain)),
  by = pair_rows(emmeans(both, ~ quarter | mood)),
  pooled = pair_rows(suppressMessages(emmeans(mixed, ~ group * domain, model = "univariate")))
)
means <- summary(emmeans(both, ~ mood * domain))
out$marginal_means <- with(means, data.frame(mean = emmean, se = SE, low = lower.CL, high = upper.CL))
simple <- function(level, term) {
  rows <- anova_rows(fit_anova(subset(quarters, domain == level),
    within = "quarter", between = "mood", covariate = "anxiety_c"
  ))
  rows[rows$term == term, c("df1", "df2", "F", "p", "partial_eta_squared")]
}
out$simple_effects <- list(
  quarter = rbind(simple("gain", "quarter"), simple("loss", "quarter")),
  mood = rbind(simple("gain", "mood"), simple("loss", "mood")),
  domain = with(summary(pairs(emmeans(mixed, ~ domain | group))), data.frame(F = t.ratio^2, p = p.value))
)

# t tests, correlations, regression, splits and power ---------------------------------------------

t_row <- function(test, d) {
  data.frame(
    t = test$statistic, df = test$parameter, p = test$p.value, low = test$conf.int[1],
    high = test$conf.int[2], d = d
  )
}
corrected <- function(rows, method) {
  table <- do.call(rbind, unname(rows))
  table$p_corrected <- p.adjust(table$p, method)
  table
}
independent <- function(part, equal) {
  model <- lm(correct ~ group, part)
  values <- split(part$correct, part$group)
  t_row(
    t.test(values$high, values$low, var.equal = equal),
    (mean(values$high) - mean(values$low)) / sigma(model)
  )
}
by_cell <- split(two_by_two, two_by_two[c("domain", "wave")])
out$t_tests <- list(
  one_sample = corrected(lapply(by_cell, function(part) {
    t_row(t.test(part$correct - 0.65), mean(part$correct - 0.65) / sd(part$correct))
  }), "holm"),
  paired = corrected(lapply(split(two_by_two, two_by_two$wave), function(part) {
    wide <- tapply(part$correct, part[c("participant", "domain")], mean)
    change <- wide[, "loss"] - wide[, "gain"]
    t_row(t.test(wide[, "loss"], wide[, "gain"], paired = TRUE), mean(change) / sd(change))
  }), "bonferroni"),
  welch = corrected(lapply(by_cell, independent, FALSE), "bonferroni"),
  student = corrected(lapply(by_cell, independent, TRUE), "bonferroni")
)

correlations <- function(method) {
  corrected(lapply(list(c("correct", "anxiety"), c("correct", "depression"), c("anxiety", "depression")), function(pair) {
    test <- cor.test(scores[[pair[1]]], scores[[pair[2]]], method = method, exact = FALSE)
    row <- data.frame(r = test$estimate, p = test$p.value)
    if (method == "pearson") row[c("low", "high")] <- as.list(test$conf.int)
    row
  }), "holm")
}
out$correlations <- sapply(c("pearson", "spearman"), correlations, simplify = FALSE)

wide <- tapply(two_by_two$correct, two_by_two[c("participant", "wave")], mean)[as.character(scores$participant), ]
scores$retest <- wide[, "retest"]
scores$test <- wide[, "test"]
scores$test_c <- scores$test - mean(scores$test)
coefficient_rows <- function(model) {
  table <- coef(summary(model))
  data.frame(
    estimate = table[, 1], se = table[, 2], t = table[, 3], p = table[, 4],
    low = confint(model)[, 1], high = confint(model)[, 2],
    beta = c(NA, (table[, 1] * apply(model.matrix(model), 2, sd) / sd(model$model[[1]]))[-1])
  )
}
model_row <- function(model) {
  with(summary(model), data.frame(
    r_squared = r.squared, adjusted_r_squared = adj.r.squared, F = fstatistic[1],
    df1 = fstatistic[2], df2 = fstatistic[3]
  ))
}
plain <- lm(retest ~ test + anxiety + depression, scores)
first <- lm(retest ~ test_c + anxiety_c + depression_c, scores)
second <- lm(retest ~ (test_c + anxiety_c + depression_c)^2, scores)
change <- anova(first, second)
slope_at <- function(shift) {
  scores$anxiety_c <- scores$anxiety_c - shift * sd(scores$anxiety_c)
  coefficient_rows(lm(retest ~ (test_c + anxiety_c + depression_c)^2, scores))[2, ]
}
out$regression <- list(
  coefficients = coefficient_rows(plain), model = model_row(plain),
  step_coefficients = rbind(coefficient_rows(first), coefficient_rows(second)),
  steps = rbind(model_row(first), model_row(second)),
  change = data.frame(
    delta_r_squared = summary(second)$r.squared - summary(first)$r.squared,
    delta_F = change$F[2], delta_p = change[["Pr(>F)"]][2]
  ),
  simple_slopes = rbind(slope_at(-1), slope_at(1))
)

tertiles <- unname(quantile(people$anxiety, 1:2 / 3))
out$splits <- with(people, list(
  tertiles = tertiles, tertile_sizes = c(sum(anxiety <= tertiles[1]), sum(anxiety >= tertiles[2])),
  median = median(anxiety), median_sizes = as.vector(table(anxiety > median(anxiety)))
))
out$compare_groups <- with(people, data.frame(p = c(
  wilcox.test(depression ~ group, exact = FALSE)$p.value,
  chisq.test(mood, group)$p.value, fisher.test(participant %% 2, group)$p.value
)))

power <- expand.grid(
  r = c(0.2, 0.42), n = c(10, 51, 160), alternative = c("two.sided", "greater"),
  stringsAsFactors = FALSE
)
power$power <- mapply(function(r, n, side) pwr.r.test(n, r, alternative = side)$power, power$r, power$n, power$alternative)
size <- expand.grid(
  r = c(0.1, 0.4, 0.42), power = c(0.8, 0.95), alternative = c("two.sided", "greater"),
  stringsAsFactors = FALSE
)
size$n <- mapply(function(r, power, side) {
  ceiling(pwr.r.test(r = r, power = power, alternative = side)$n)
}, size$r, size$power, size$alternative)
out$power <- list(power = power, sample_size = size)

# Posterior summaries -----------------------------------------------------------------------------

draws <- qgamma((1:4000 - 0.5) / 4000, shape = 3) - 0.8
interval <- hdi(draws, ci = 0.89)
out$bayestestR <- list(
  sample = "scipy.stats.gamma.ppf((np.arange(1, 4001) - 0.5) / 4000, 3) - 0.8",
  sd = sd(draws), hdi_89 = c(interval$CI_low, interval$CI_high),
  p_direction = as.numeric(p_direction(draws)),
  rope_range = c(-0.1, 0.1), rope = rope(draws, range = c(-0.1, 0.1), ci = 1)$ROPE_Percentage,
  rope_range_tenth_sd = c(-0.1, 0.1) * sd(draws),
  rope_tenth_sd = rope(draws, range = c(-0.1, 0.1) * sd(draws), ci = 1)$ROPE_Percentage
)

# Logistic mixed models ---------------------------------------------------------------------------

# Two levels are coded -0.5 and +0.5, and numbers are centred over participants.
code <- function(trials, columns) {
  for (column in columns) {
    values <- trials[[column]]
    trials[[column]] <- if (is.numeric(values)) {
      values - mean(tapply(values, trials$participant, mean))
    } else if (nlevels(factor(values)) == 2) {
      as.numeric(factor(values)) - 1.5
    } else {
      factor(values)
    }
  }
  trials
}
# Counts have the likelihood of their trials but for the binomial coefficients, and fit far sooner.
fit_glmer <- function(trials, right) {
  columns <- all.vars(right)
  trials <- code(trials, setdiff(columns, "participant"))
  trials$wrong <- 1 - trials$correct
  counts <- aggregate(cbind(correct, wrong) ~ ., trials[c("correct", "wrong", columns)], sum)
  # The default inner tolerance leaves noise in the deviance, so the reference tightens it.
  run <- function(tolerance, ...) {
    suppressMessages(glmer(update(right, cbind(correct, wrong) ~ .), counts, binomial,
      control = glmerControl("bobyqa", tolPwrss = tolerance, calc.derivs = tolerance > 1e-12), ...
    ))
  }
  fit <- run(1e-12)
  attr(fit, "default") <- coef(summary(run(1e-7)))
  # lme4 skips the Hessian for a singular fit, so it is taken here from lme4's deviance.
  theta <- getME(fit, "theta")
  # Long steps keep what noise is left out of the differences.
  steps <- c(rep(0.01, length(theta)), attr(fit, "default")[, 2] / 3)
  deviance <- run(1e-12, devFunOnly = TRUE)
  hessian <- optimHess(c(theta, fixef(fit)), deviance, control = list(ndeps = steps))
  attr(fit, "se") <- sqrt(diag(2 * solve(hessian)))[-seq_along(theta)]
  attr(fit, "constant") <- sum(lchoose(counts$correct + counts$wrong, counts$correct))
  fit
}
glmer_rows <- function(fit) {
  covariance <- VarCorr(fit)$participant
  list(
    coefficients = data.frame(
      estimate = fixef(fit), se = attr(fit, "se"),
      default_estimate = attr(fit, "default")[, 1], default_se = attr(fit, "default")[, 2]
    ),
    covariance = matrix(covariance, nrow(covariance)), singular = isSingular(fit),
    log_likelihood = as.numeric(logLik(fit)) - attr(fit, "constant")
  )
}
joined <- merge(vrizzi, people)
fits <- list(
  intercept = fit_glmer(joined, ~ wave * domain * anxiety + (1 | participant)),
  slopes = fit_glmer(joined, ~ wave * domain * anxiety + (wave * domain | participant)),
  groups = fit_glmer(joined, ~ domain * group + (domain | participant)),
  four_levels = fit_glmer(radulescu, ~ pair + half + (half | participant)),
  by_trial = fit_glmer(reiter, ~ time + option + (time | participant)),
  singular = fit_glmer(
    transform(reiter, parity = ifelse(trial %% 2, "odd", "even")),
    ~ parity + (parity | participant)
  )
)
out$mixed <- lapply(fits, glmer_rows)
out$likelihood_ratio <- data.frame(
  chi_squared = 2 * as.numeric(logLik(fits$slopes) - logLik(fits$intercept)),
  df = attr(logLik(fits$slopes), "df") - attr(logLik(fits$intercept), "df")
)

# Bayes factors -----------------------------------------------------------------------------------

# BayesFactor's importance sampler has light tails: it runs low here and understates its error.
# Its simple sampler draws from the prior, so the weights are bounded and the stated error holds.
bf_rows <- function(factors) {
  table <- extractBF(factors, logbf = TRUE)
  data.frame(model = rownames(table), log_bf10 = table$bf, error = table$error)
}
# BayesFactor's time grows with the cube of the participants, so whole model spaces use the first 40.
few <- droplevels(subset(two_by_two, as.numeric(as.character(participant)) <= 40))
general <- function(formula, table) {
  factors <- generalTestBF(formula, table,
    whichRandom = "participant", neverExclude = "^participant$",
    method = "simple", iterations = 40000
  )
  null <- which(rownames(extractBF(factors)) == "participant")
  bf_rows(factors[-null] / factors[null])
}
# On everyone, few draws from the prior land near the posterior. So BayesFactor's own integrand is
# caught during a Laplace fit, and integrated here with a heavy-tailed proposal about its mode.
caught <- new.env()
whole <- function(terms, draws = 8000) {
  package <- asNamespace("BayesFactor")
  suppressMessages(trace("Qg", quote(caught$call <- mget(names(formals(Qg)))), print = FALSE, where = package))
  formula <- reformulate(c(terms, "participant"), "correct")
  lmBF(formula, two_by_two, whichRandom = "participant", method = "laplace")
  suppressMessages(untrace("Qg", where = package))
  integrand <- function(log_g) do.call(package$Qg, modifyList(caught$call, list(q = log_g)))
  mode <- optim(caught$call$q, function(log_g) -integrand(log_g), method = "BFGS", hessian = TRUE)
  spread <- 1.2 * sqrt(diag(solve(mode$hessian)))
  weights <- replicate(draws, {
    step <- rt(length(spread), 3)
    exp(integrand(mode$par + spread * step) + mode$value) / prod(dt(step, 3) / spread)
  })
  null <- extractBF(lmBF(correct ~ participant, two_by_two, whichRandom = "participant"), logbf = TRUE)
  data.frame(
    model = paste(terms, collapse = " + "), log_bf10 = log(mean(weights)) - mode$value - null$bf,
    error = sqrt(var(weights) / draws / mean(weights)^2 + null$error^2)
  )
}
out$bayes <- list(
  between = bf_rows(anovaBF(correct ~ wave * domain * group + participant, few,
    whichRandom = "participant", method = "simple", iterations = 40000
  )),
  covariate = general(correct ~ wave * domain * anxiety + participant, few),
  four_levels = bf_rows(anovaBF(correct ~ quarter + participant, cells(reiter, "quarter", NULL),
    whichRandom = "participant", method = "simple", iterations = 100000
  )),
  everyone = rbind(
    whole(c("domain", "mood", "domain:mood")),
    whole(c("wave", "domain", "mood", "wave:domain", "wave:mood"))
  )
)

without_names <- function(item) {
  if (is.data.frame(item)) as.list(item) else if (is.list(item)) lapply(item, without_names) else item
}
write_json(without_names(out), paths[2], digits = I(10), auto_unbox = TRUE, na = "null", pretty = TRUE)
