"""Reads the user's text, and the objects that its names stand for."""
