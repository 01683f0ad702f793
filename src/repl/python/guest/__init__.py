"""The half of the Python REPL that runs beside agent code, in Pyodide or in a CPython process of 3.11 or later.

The host calls `entry.enter` and nothing else. `wasm.py` and the `process` package hold what only one engine needs.
"""
