"""Using a finished run: `predict` and `learn`."""
