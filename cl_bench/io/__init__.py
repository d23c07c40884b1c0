"""From files and objects to a `RawDataset`. Nothing here imports torch."""
