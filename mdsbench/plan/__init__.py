"""What to measure: axes, settings, and the experiments that cross them."""
