"""The posterior of `PPMx` and its presets: from a table to the Rust sampler and back."""
