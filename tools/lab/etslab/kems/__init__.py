"""Measures EtS and its alternatives, which tools/lab/kems implements."""
