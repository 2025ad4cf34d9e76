"""Reads the user's Python source."""
