"""The two shells behind the `shell` tool, and the view of the workspace that they share."""
