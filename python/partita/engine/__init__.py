"""Switches for testing the sampler."""
