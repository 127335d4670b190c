"""A summary, laid out for people and for programs."""
