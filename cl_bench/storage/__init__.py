"""What a run leaves on disk, and how older formats are read. Only `checkpoint` imports torch."""
