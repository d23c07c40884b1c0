"""All that turns an input into fixed features. Nothing here is trained."""
