"""`ghost hook`: Claude Code's events, turned into calls of the Ghost object."""
