"""Trace -> Report. It is a pure function of the trace and the source text."""
