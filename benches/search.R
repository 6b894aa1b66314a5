# Times salso for search.py: Rscript search.R DRAWS OUT N LOSS. Writes the seconds, then the labels.
if (!requireNamespace("salso", quietly = TRUE)) quit(status = 3)
arguments <- commandArgs(trailingOnly = TRUE)
labels <- readBin(arguments[1], "integer", file.size(arguments[1]) / 4)
draws <- matrix(labels + 1L, ncol = as.integer(arguments[3]), byrow = TRUE)
loss <- if (arguments[4] == "binder") salso::binder() else salso::VI()
set.seed(1)
time <- system.time(estimate <- suppressWarnings(salso::salso(draws, loss = loss, nCores = 1)))
write(c(time[["user.self"]] + time[["sys.self"]], as.vector(estimate)), arguments[2], ncolumns = 1)
