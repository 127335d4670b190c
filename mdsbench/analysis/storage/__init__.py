"""How a site's nodes are stored: what each costs to read, their faults, and the cures."""
