"""Using a finished run: `predict`, `learn`, `evaluate`, `discover` and `export`."""
