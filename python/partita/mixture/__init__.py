"""Mixtures of regressions: from a table to the Rust sampler and back."""
