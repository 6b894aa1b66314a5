# Times one peer on a table: Rscript peers.R DATA OUT SAMPLER ITERATIONS SEED
# OUT gets the CPU seconds, the megabytes added, and then k for each kept draw.
# The exit status is 3 if the peer is not installed.
args <- commandArgs(trailingOnly = TRUE)
data <- read.csv(args[1])
sampler <- args[3]
iterations <- as.integer(args[4])
burn_in <- iterations %/% 5
x <- as.matrix(data[startsWith(names(data), "x")])

bnpmix <- function() {
  BNPmix::PYregression(
    data$y, x,
    mcmc = list(niter = iterations, nburn = burn_in, method = sampler, hyper = FALSE,
                print_message = FALSE),
    prior = list(strength = 1, discount = 0, m0 = rep(0, 5), a0 = 2, b0 = 1),
    output = list(out_type = "CLUST")
  )$clust
}

ppm_suite <- function() {
  covariates <- data.frame(scale(x[, 1:2]), x3 = factor(x[, 3]), x4 = factor(x[, 4]))
  ppmSuite::gaussian_ppmx(as.vector(scale(data$y)), covariates, draws = iterations, burn = burn_in)$Si
}

# Their driver starts from n singletons, which takes many minutes at n = 2,000. So, in their
# favour, each iteration is only their sweep over the labels, started from the true groups.
authors <- function() {
  design <- cbind(1, x)
  beta <- t(sapply(0:2, function(g) qr.solve(design[data$group == g, ], data$y[data$group == g])))
  t(replicate(iterations, {
    labels <- data$group + 0
    PPMxMixt::update_clust_reg(
      data$y, design, x[, 1:2], x[, 3:4], labels, beta + 0, rep(0.5, 3), B0 = diag(100, 5),
      m0 = rep(0, 5), a0 = 2, b0 = 1, kappa = 0.3, sigma = 0.2, u = 1, g_fun = 1, lambda = 0.5,
      power = 1, inv_cov_covs = solve(cov(x[, 1:2]))
    )
    labels
  }))
}

lifted <- function() {
  capture.output(run <- nrMCmix::nrMCmix(
    data$y, alpha = 2, mu0 = 0.15, lambda0 = 0.006, alpha0 = 0.33, beta0 = 0.001,
    N = iterations - burn_in, warm_up = burn_in, SAM = sampler != "lifted", thin_SAM = 5,
    init = sample(10, nrow(data), TRUE)
  ))
  as.vector(run$K)
}

kilobytes <- function(field) {
  if (!file.exists("/proc/self/status")) return(NaN)
  as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE)))
}

kind <- sub(",.*", "", sampler)
package <- switch(kind, lifted = "nrMCmix", ppmSuite = "ppmSuite", authors = "PPMxMixt", "BNPmix")
run <- switch(kind, lifted = lifted, ppmSuite = ppm_suite, authors = authors, bnpmix)
if (!requireNamespace(package, quietly = TRUE)) quit(status = 3)
set.seed(as.integer(args[5]))
before <- kilobytes("VmRSS")
time <- system.time(labels <- run())
added <- max(0, kilobytes("VmHWM") - before) * 1024 / 1e6
k <- if (is.matrix(labels)) apply(labels, 1, function(draw) length(unique(draw))) else labels
cat(time[["user.self"]] + time[["sys.self"]], added, k, file = args[2])
