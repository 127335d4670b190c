"""Figures and verdicts, from a saved result alone."""
