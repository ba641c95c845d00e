# Simulates a small study, and records it with what R gives for each kind of statistic.
#
#   Rscript scripts/simulated_reference.R tests/analysis/stats/r_simulated.json
#
# The tests that read the file need neither R nor any public data set.

packages <- c("afex", "emmeans", "lme4", "BayesFactor", "jsonlite")
for (name in packages) suppressPackageStartupMessages(library(name, character.only = TRUE))
path <- commandArgs(trailingOnly = TRUE)
stopifnot(length(path) == 1)
options(contrasts = c("contr.sum", "contr.poly"), BFprogress = FALSE)
emm_options(msg.interaction = FALSE)
set.seed(1)

# Unequal groups, effects that vary between people, and one block that breaks sphericity.
n <- 14
people <- data.frame(
  participant = factor(1:n), group = factor(rep(c("a", "b"), c(9, 5))),
  trait = round(rnorm(n, 50, 10), 1), age = round(runif(n, 18, 60), 1)
)
cells <- expand.grid(block = c("b1", "b2", "b3"), noise = c("low", "high"), participant = factor(1:n))
who <- as.integer(cells$participant)
cells <- cbind(cells, people[who, -1])
cells$trait_c <- cells$trait - mean(people$trait)
cells$high <- (cells$noise == "high") - 0.5
own <- matrix(rnorm(3 * n), n)[who, ]
logit <- 0.5 + 0.03 * cells$trait_c + 0.5 * own[, 1] + (0.7 * own[, 2] - 0.6) * cells$high +
  (0.3 + 0.7 * own[, 3]) * (cells$block == "b3")
cells$correct <- rbinom(nrow(cells), 40, plogis(logit))
people$score <- as.vector(tapply(cells$correct, who, mean))
out <- list(
  versions = c(
    list(R = as.character(getRversion())),
    sapply(packages, function(name) format(packageVersion(name)), simplify = FALSE)
  ),
  people = people[1:4], cells = cells[c("participant", "noise", "block", "correct")]
)

fit_anova <- function(table, within) {
  suppressMessages(aov_ez("participant", "correct", table,
    within = within, between = "group", covariate = "trait_c", factorize = FALSE
  ))
}
anova_rows <- function(fit) {
  table <- anova(fit, es = "pes", correction = "GG")
  data.frame(
    term = gsub("_c", "", rownames(table)), df1 = table[["num Df"]], df2 = table[["den Df"]],
    F = table$F, p = table[["Pr(>F)"]], partial_eta_squared = table$pes
  )
}
whole <- fit_anova(cells, c("noise", "block"))
out$anova <- anova_rows(whole)
simple <- do.call(rbind, lapply(split(cells, cells$noise), function(part) anova_rows(fit_anova(part, "block"))))
out$simple_effects <- subset(simple, term == "block", -term)
out$marginal_means <- with(
  summary(emmeans(whole, ~ group * noise)),
  data.frame(mean = emmean, se = SE, low = lower.CL, high = upper.CL)
)
out$post_hoc <- with(
  summary(pairs(emmeans(whole, ~ block | noise), reverse = TRUE), by = NULL, adjust = "bonferroni"),
  data.frame(difference = estimate, se = SE, df = df, p_corrected = p.value)
)

t_row <- function(test) {
  with(test, data.frame(t = statistic, df = parameter, p = p.value, low = conf.int[1], high = conf.int[2]))
}
first <- with(subset(cells, block == "b1"), split(correct, noise))
groups <- split(people$score, people$group)
out$t_tests <- list(
  one_sample = t_row(t.test(people$score - 20)),
  paired = t_row(t.test(first$high, first$low, paired = TRUE)),
  welch = t_row(t.test(groups$b, groups$a)),
  student = t_row(t.test(groups$b, groups$a, var.equal = TRUE))
)
out$correlations <- sapply(c("pearson", "spearman"), simplify = FALSE, function(method) {
  tests <- lapply(people[c("trait", "age")], cor.test, people$score, method = method, exact = FALSE)
  p <- sapply(tests, `[[`, "p.value")
  data.frame(r = sapply(tests, `[[`, "estimate"), p = p, p_corrected = p.adjust(p, "holm"))
})

coefficient_rows <- function(model) {
  table <- coef(summary(model))
  data.frame(estimate = table[, 1], se = table[, 2], p = table[, 4])
}
centred <- transform(people, trait = trait - mean(trait), age = age - mean(age))
steps <- list(lm(score ~ trait + age, centred), lm(score ~ trait * age, centred))
slope_at <- function(side) {
  coefficient_rows(lm(score ~ trait * age, transform(centred, age = age - side * sd(age))))[2, ]
}
out$regression <- list(
  coefficients = do.call(rbind, lapply(steps, coefficient_rows)),
  last_step = data.frame(
    r_squared = summary(steps[[2]])$r.squared, delta_p = do.call(anova, steps)[["Pr(>F)"]][2]
  ),
  simple_slopes = rbind(slope_at(-1), slope_at(1))
)
out$tertiles <- unname(quantile(people$trait, 1:2 / 3))
out$compare_groups <- with(people, data.frame(p = c(
  wilcox.test(age ~ group)$p.value, fisher.test(trait > 50, group)$p.value
)))

# Counts have the likelihood of their trials, but for the binomial coefficients.
# The default inner tolerance leaves noise in the deviance, and long steps keep what is left of it
# out of the Hessian.
fit_glmer <- function(random, ...) {
  formula <- reformulate(c("high * trait_c", random), quote(cbind(correct, 40 - correct)))
  control <- glmerControl("bobyqa", tolPwrss = 1e-12, calc.derivs = FALSE, optCtrl = list(rhoend = 1e-9))
  glmer(formula, cells, binomial, control = control, ...)
}
mixed <- list(fit_glmer("(1 | participant)"), fit_glmer("(high | participant)"))
theta <- getME(mixed[[2]], "theta")
hessian <- optimHess(c(theta, fixef(mixed[[2]])), fit_glmer("(high | participant)", devFunOnly = TRUE),
  control = list(ndeps = c(rep(0.01, length(theta)), coefficient_rows(mixed[[2]])$se / 10))
)
out$mixed <- list(
  coefficients = data.frame(
    estimate = fixef(mixed[[2]]), se = sqrt(diag(2 * solve(hessian)))[-seq_along(theta)]
  ),
  sd = unname(attr(VarCorr(mixed[[2]])$participant, "stddev")),
  log_likelihood = as.numeric(logLik(mixed[[2]])) - sum(lchoose(40, cells$correct)),
  chi_squared = 2 * as.numeric(logLik(mixed[[2]]) - logLik(mixed[[1]]))
)

# The simple sampler draws from the prior, so its weights are bounded and its stated error holds.
bayes_rows <- function(random) {
  fit <- function(terms) {
    lmBF(reformulate(c(terms, random), "correct"), cells,
      whichRandom = "participant", method = "simple", iterations = 100000
    )
  }
  null <- fit(NULL)
  do.call(rbind, lapply(c("noise", "noise + block + noise:block", "group"), function(model) {
    found <- fit(model)
    against <- extractBF(found / null, logbf = TRUE)
    design <- model.matrix(found)
    draws <- posterior(found, iterations = 5000, unreduce = FALSE)[, seq_len(ncol(design))]
    fitted <- as.matrix(design %*% t(as.matrix(draws)))
    explained <- apply(fitted, 2, var)
    data.frame(
      model = model, log_bf10 = against$bf, error = against$error,
      r_squared = mean(explained / (explained + apply(cells$correct - fitted, 2, var)))
    )
  }))
}
out$bayes <- list(
  intercepts = bayes_rows("participant"),
  slopes = bayes_rows(c("participant", "noise:participant", "block:participant"))
)

by_column <- function(item) {
  if (is.data.frame(item)) as.list(item) else if (is.list(item)) lapply(item, by_column) else item
}
write_json(by_column(out), path, digits = I(10), auto_unbox = TRUE, pretty = TRUE)
