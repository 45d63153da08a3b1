"""The interfaces: GraphQL, MCP and the console. They only turn requests into service calls."""
