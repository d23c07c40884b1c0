"""`export`: one ONNX file that takes raw input, and answers as `predict` does."""
