"""Mends what a tape is given: what it watches, and the sources that it is asked for."""
