"""TCP tuning profiles, and the sysctls that they set."""
