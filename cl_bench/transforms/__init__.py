"""From a `RawDataset` to a model's inputs, in the same way for training, `predict` and ONNX."""
