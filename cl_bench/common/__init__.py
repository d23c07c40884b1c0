"""Plumbing that every layer uses: errors, messages, atomic files and hashes."""
