"""Runs: what is due, executing it, and the record of what happened."""
