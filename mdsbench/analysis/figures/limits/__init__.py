"""What limited a case, where its time went, and what more CPUs would give."""
