"""Memory for coding agents: project reflection, drift correction, hooks and MCP."""
