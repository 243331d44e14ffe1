"""The open workspace, the record of its runs, and the commit."""
