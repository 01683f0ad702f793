"""Serves the functions of a Python module or object over MCP, with the standard library alone."""
