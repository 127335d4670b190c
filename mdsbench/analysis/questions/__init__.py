"""A module for each question that mdsbench answers."""
