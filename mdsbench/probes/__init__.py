"""What we learn of a site by asking. It reads the trees' files, and never evaluates a node."""
