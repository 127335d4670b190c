"""What a run measured, and its file."""
