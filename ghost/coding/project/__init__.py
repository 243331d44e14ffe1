"""Project reflection: what the next assistant should know about a code repository."""
