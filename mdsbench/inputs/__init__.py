"""Reading the lists of shots and signals that users bring."""
