"""Finds the user's lines behind an op."""
