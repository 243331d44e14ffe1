"""Lua scripts: the sandbox that runs them, and the agents, skills and schedule they declare."""
