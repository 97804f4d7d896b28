"""The MCP server. It needs the extra `mcp`, so nothing else imports this package at start-up."""
