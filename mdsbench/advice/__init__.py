"""Looks for a better configuration, and says how to adopt it."""
