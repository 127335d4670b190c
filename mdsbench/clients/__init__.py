"""The code that runs on client hosts and does the reading."""
