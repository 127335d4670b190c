"""The one judge: what is comparable, what a baseline is, and what counts as a winner."""
