"""Mixtures of a table's columns, with no response: what `Mixture` fits."""
