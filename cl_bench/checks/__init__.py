"""Checking a plugin against the protocol and a record against a new run, and the plugin to start from."""

TOLERANCE = 0.03
"""How far the accuracy of a repeated run may be from the record's, as a fraction."""
