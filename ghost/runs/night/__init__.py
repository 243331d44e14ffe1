"""The nightly review and the monthly audit: what they cover, and what they are shown."""
