"""Serves one suite to python-suite.ts, through `pythonTools`."""

import asyncio
import hashlib
import inspect
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

from jaz_tools.hints import schema_of
from jaz_tools.target import import_file
from jaz_tools.tools import tools_of
from jaz_tools.values import to_json

PLAIN_KEYS = ("task", "data", "messages", "needsNoValue", "minTurns")
EPISODE_KEYS = {*PLAIN_KEYS, "tools", "returns", "answered", "check", "close"}


class Host:
    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.suite = import_file(self.path)
        self.episode: dict[str, Any] = {}
        self.tools: dict[str, Any] = {}

    def __enter__(self) -> "Host":
        return self

    def __exit__(self, *_: object) -> None:
        if "close" in self.episode:
            self.episode["close"]()

    def about(self) -> dict[str, Any]:
        """`sources` is what may hold the checker: the modules in the suite's folder, and the versions of packages."""
        files = {Path(getattr(module, "__file__", None) or "") for module in list(sys.modules.values())}
        own = sorted(file for file in files if file.is_relative_to(self.path.parent) and file.suffix == ".py")
        imported = [name for name in metadata.packages_distributions().items() if name[0] in sys.modules]
        versions = sorted({f"{one} {metadata.version(one)}" for _, names in imported for one in names})
        sources = [hashlib.sha256(file.read_bytes()).hexdigest() for file in [Path(__file__), *own]]
        return {"limits": getattr(self.suite, "LIMITS", {}), "sources": [*sources, *versions]}

    def tasks(self, folder: str | None = None) -> Any:
        return self.suite.tasks(folder)

    def start(self, spec: dict[str, Any]) -> dict[str, Any]:
        self.episode = episode = self.suite.start(spec)
        if not {"task", "check"} <= episode.keys() <= EPISODE_KEYS:
            raise ValueError(f"start must give task and check, and only these: {', '.join(sorted(EPISODE_KEYS))}")
        self.tools = tools_of(episode["tools"]) if episode.get("tools") else {}
        listed = {
            name: {"description": tool.description, "input": tool.input, "output": tool.output}
            for name, tool in self.tools.items()
        }
        plain = {key: episode[key] for key in PLAIN_KEYS if key in episode}
        return {**plain, "tools": listed, "returns": schema_of(episode["returns"]) if "returns" in episode else None}

    async def call(self, name: str, argument: dict[str, Any]) -> dict[str, Any]:
        """A tool's error is a value, so that it reaches the agent in its own words."""
        try:
            result = self.tools[name].call(argument)
            return {"value": to_json(await result if inspect.isawaitable(result) else result)}
        except (Exception, asyncio.CancelledError) as error:
            return {"error": f"{type(error).__name__}: {error}"}

    def answered(self, index: int) -> Any:
        return self.episode["answered"](index) if "answered" in self.episode else True

    def check(self, value: Any) -> Any:
        return self.episode["check"](value)
