# Times mclust's search for mixture.py: Rscript mixture.R CSV OUT. Writes the seconds, then the labels.
if (!requireNamespace("mclust", quietly = TRUE)) quit(status = 3)
suppressPackageStartupMessages(library(mclust))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
set.seed(1)
time <- system.time(fit <- Mclust(data, G = 1:9, verbose = FALSE))
write(c(time[["user.self"]] + time[["sys.self"]], fit$classification), arguments[2], ncolumns = 1)
