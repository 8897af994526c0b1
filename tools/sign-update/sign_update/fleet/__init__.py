"""Fleets: the registry of devices, releases for many of them, and the files that deliver those."""
