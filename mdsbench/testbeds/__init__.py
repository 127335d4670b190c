"""Where cases run. Each testbed provides client hosts and a server to read from."""
