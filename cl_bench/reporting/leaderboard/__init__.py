"""Ranking records, and laying the ranking out as tables."""
