"""Counting what a method spends."""
