"""All that is made from records. Nothing here imports torch."""
