"""Reads the data of the Berkeley Function Calling Leaderboard (Patil et al., 2025; Apache 2.0) from its package."""

import json
from importlib import resources
from typing import Any


def rows(name: str) -> list[dict[str, Any]]:
    """Its .json files have one record on each line."""
    text = (resources.files("bfcl_eval") / "data" / name).read_text(encoding="utf-8")
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def row(name: str, wanted: str) -> dict[str, Any]:
    return next(one for one in rows(name) if one["id"] == wanted)
