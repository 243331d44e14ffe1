"""The Markdown files, the checks on what goes into them, and the one way to write them."""
