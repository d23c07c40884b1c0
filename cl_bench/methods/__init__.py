"""The short way to write a method or a scorer. Nothing here imports torch before it is built."""
