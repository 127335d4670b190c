"""What one group of clients measured: its figures, what limited it, and remarks on it."""
