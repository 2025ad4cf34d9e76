"""Runs the ops of a captured step again."""
