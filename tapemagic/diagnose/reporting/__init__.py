"""Turns claims into findings, edits, tables and the flow graph."""
