"""Entries for a leaderboard: making a bundle, and checking one."""
