"""From names and options to a checked plan. Nothing here reads data."""
