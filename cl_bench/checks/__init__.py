"""Checking a plugin against the protocol and a record against a new run, and the plugin to start from."""
