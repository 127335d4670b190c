"""The one way to reach a host, be it this machine, a namespace or a cluster node."""
