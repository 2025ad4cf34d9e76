"""Reads from their text what unchecked cells did."""
