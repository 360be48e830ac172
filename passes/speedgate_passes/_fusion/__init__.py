"""Runs pointwise groups as generated C++ loops."""
