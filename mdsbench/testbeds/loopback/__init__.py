"""The testbed that needs nothing of the kernel: everything on loopback, and links in user space."""
