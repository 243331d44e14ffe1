"""Chats: recording them, reading them from files, and telling who said what."""
