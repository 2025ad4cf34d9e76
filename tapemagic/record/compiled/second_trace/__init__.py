"""Traces a function again, where its first trace was not seen."""
