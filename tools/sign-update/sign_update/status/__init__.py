"""What a fleet has made of a release, from the news in access logs: docs/fleet-status.md."""
