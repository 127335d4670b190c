"""What the answers to all questions are made of."""
