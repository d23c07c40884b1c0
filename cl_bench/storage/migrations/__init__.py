"""Bringing a stored record or checkpoint up to date as it is read. No other module knows an older format.

The files stay as they are. `records` needs no torch, and `checkpoints` does.
"""
