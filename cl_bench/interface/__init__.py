"""What a plugin declares, and what it is given. Nothing here imports torch."""
