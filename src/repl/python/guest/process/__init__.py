"""What only a CPython process needs. The host runs `start.py`."""
