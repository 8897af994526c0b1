"""Cuts the power inside every flash operation of the installer, and again during the recovery."""
