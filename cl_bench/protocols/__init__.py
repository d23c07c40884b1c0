"""The kinds of stream, and the tasks that a model is examined on."""
