"""Benchmarks and campaigns. Run them through the Makefile; nothing here is a public API."""
