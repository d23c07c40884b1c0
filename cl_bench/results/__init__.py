"""Records, and everything that is made from them. Nothing here imports torch."""
