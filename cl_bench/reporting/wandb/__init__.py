"""Publishing records to Weights & Biases."""
