"""What each command does, built from the layers below."""
