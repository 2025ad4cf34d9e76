"""Queries on the flow of one step."""
