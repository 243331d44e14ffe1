"""The built-in tools that models and scripts call, one to a file."""
