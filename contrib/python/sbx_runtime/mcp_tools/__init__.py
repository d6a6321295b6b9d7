"""The tools that the MCP server gives a model, and the workspaces behind them."""
