"""The restricted Dirichlet process mixture: curves made of runs of consecutive x."""
