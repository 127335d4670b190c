"""Checks that try things for real, and say how to mend what fails."""
