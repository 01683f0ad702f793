"""Saves the agent's variables as pickles that any supported Python can load, and restores them.

No bytecode is stored, and no statement of an old cell runs again. docs/reference/python.md describes the format.
"""

from .restoring import restore
from .saving import save

__all__ = ["restore", "save"]
