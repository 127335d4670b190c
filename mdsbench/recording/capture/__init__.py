"""Turning a capture of packets into a recording. Nothing here touches the network."""
