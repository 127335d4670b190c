"""Takes a plan and a testbed, and measures."""
