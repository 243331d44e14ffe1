"""Finding memory again: the index over files and chats."""
