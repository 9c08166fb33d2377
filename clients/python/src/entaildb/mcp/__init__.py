"""The command `entaildb-mcp`, which serves one graph over the Model Context Protocol."""
