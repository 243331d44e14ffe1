"""The web: addresses, fetching a page as Markdown, and search engines."""
