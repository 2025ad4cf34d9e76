"""Turns eager values and graph ops into the nodes of one Trace."""
