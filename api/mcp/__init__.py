"""The MCP server, which is the interface for AI assistants."""
