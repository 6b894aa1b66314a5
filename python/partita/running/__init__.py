"""How long chains run, and where."""
