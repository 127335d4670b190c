"""All that is stored: axes, settings, plans, results and what they hold."""

__version__ = "0.3.0"
"""The release of mdsbench. Every result stores it."""
