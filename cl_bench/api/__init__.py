"""The commands that take a finished run, for use from Python."""

from .answering import discover, evaluate, export, load
from .changing import edit, forget, learn
from .opening import open_model

__all__ = ["discover", "edit", "evaluate", "export", "forget", "learn", "load", "open_model"]
