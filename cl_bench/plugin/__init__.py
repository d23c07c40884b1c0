"""What a plugin declares and is given, and how plugins are found. Nothing here imports torch."""
