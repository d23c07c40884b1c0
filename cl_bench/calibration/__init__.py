"""A model's thresholds and confidence, and how they follow it through `learn` and `forget` without any sample."""
