"""An MCP server on standard input and output. Calls run one at a time, in order, on the main thread."""

import asyncio
import atexit
import contextlib
import functools
import importlib
import inspect
import json
import os
import signal
import sys
import traceback
from collections.abc import AsyncIterator
from typing import Any

from .inbox import Inbox, interrupt, signal_group
from .target import load_target
from .tools import Tool, docstring_of, tools_of
from .values import MAX_ITEMS, ResultError, to_json

PROTOCOL_VERSION = "2025-06-18"
METHOD_NOT_FOUND, INTERNAL_ERROR = -32601, -32603
MAX_REPLY_BYTES = 64 * 2**20
# The code between this server and the user's, which a traceback leaves out.
HIDDEN_FILES = (
    "<frozen",
    contextlib.__file__,
    *(os.path.dirname(file) + os.sep for file in (__file__, asyncio.__file__, importlib.__file__)),
)


class Server:
    def __init__(self, settings: dict[str, Any], inbox: Inbox, cleanup: contextlib.ExitStack) -> None:
        self.settings, self.inbox, self.cleanup = settings, inbox, cleanup
        self.loop = cleanup.enter_context(asyncio.Runner()).get_loop()
        self.tools: dict[str, Tool] = {}

    def finish(self, value: Any) -> Any:
        """Awaits a value if it needs that. All calls share one event loop, since clients are often bound to theirs."""
        if not inspect.isawaitable(value):
            return value
        task = asyncio.ensure_future(value, loop=self.loop)
        # An exception from a signal would only stop the loop, and the task would go on during the next call.
        self.inbox.stop = lambda: self.loop.call_soon_threadsafe(task.cancel)
        try:
            return self.loop.run_until_complete(task)
        finally:
            self.inbox.stop = interrupt

    def load(self) -> dict[str, Any]:
        holder = self.finish(load_target(**self.settings))
        if isinstance(holder, contextlib.AbstractContextManager):
            entered = self.cleanup.enter_context(holder)
        elif isinstance(holder, contextlib.AbstractAsyncContextManager):
            entered = self.finish(holder.__aenter__())
            self.cleanup.callback(lambda: self.finish(holder.__aexit__(None, None, None)))
        else:
            entered = None
        source = holder if entered is None else entered
        self.tools = tools_of(source)
        return {
            "protocolVersion": PROTOCOL_VERSION,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "jaz-ts-python-tools", "version": "1"},
            "instructions": docstring_of(source),
        }

    def call(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            value = self.finish(self.tools[name].call(arguments))
            result = to_json(self.finish(collect(value)) if isinstance(value, AsyncIterator) else value)
        # A function that calls sys.exit, as argparse does, must not take the state of all the others with it.
        except BaseException as error:
            return failure(error)
        return {"content": [], "structuredContent": {"result": result}}

    def answer(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        match method:
            case "initialize":
                return {"result": self.load()}
            case "ping":
                return {"result": {}}
            case "tools/list":
                return {"result": {"tools": [listed(name, tool) for name, tool in self.tools.items()]}}
            case "tools/call":
                return {"result": self.call(params["name"], params.get("arguments") or {})}
        return {"error": {"code": METHOD_NOT_FOUND, "message": f"{method} is not supported"}}

    def reply(self, request: dict[str, Any]) -> str:
        def encode(answer: dict[str, Any]) -> str:
            return json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}, allow_nan=False)

        try:
            text = encode(self.answer(request["method"], request.get("params") or {}))
        except BaseException as error:
            return encode({"error": {"code": INTERNAL_ERROR, "message": report(error)}})
        if len(text) > MAX_REPLY_BYTES:
            return encode({"result": failure(ResultError("is over 64 MiB of JSON"))})
        return text


async def collect(items: AsyncIterator[Any]) -> list[Any]:
    """Stops one item past the limit, for which `to_json` then refuses the list."""
    result = []
    async for item in items:
        result.append(to_json(item))
        if len(result) > MAX_ITEMS:
            break
    return result


def failure(error: BaseException) -> dict[str, Any]:
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return {"content": [{"type": "text", "text": text}], "isError": True}


def listed(name: str, tool: Tool) -> dict[str, Any]:
    if not isinstance(tool.input, dict) or tool.input.get("type") != "object":
        raise TypeError(f'the input of {name} must be a JSON Schema with "type": "object"')
    # MCP wants an object as the result, so every result is the one field of an object.
    output = {"type": "object", "properties": {"result": tool.output}}
    return {"name": name, "description": tool.description, "inputSchema": tool.input, "outputSchema": output}


def report(error: BaseException) -> str:
    """The error, and then the last frames of its traceback that are the user's."""
    frames = [one for one in traceback.extract_tb(error.__traceback__) if not one.filename.startswith(HIDDEN_FILES)]
    return "".join([*traceback.format_exception_only(error), *traceback.format_list(frames[-3:])]).strip()


def end_children() -> None:
    """The host ends them too, unless it has been killed."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal_group(signal.SIGTERM)


def serve() -> None:
    # What the user's code prints goes to standard error, and what it reads is empty.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout.reconfigure(line_buffering=True)
    atexit.register(end_children)
    inbox = Inbox(incoming)
    with contextlib.ExitStack() as cleanup, contextlib.suppress(BrokenPipeError):
        server = Server(json.loads(os.environ.pop("JAZ_PYTHON_TOOLS")), inbox, cleanup)
        for request in inbox:
            if reply := inbox.run(request["id"], functools.partial(server.reply, request)):
                # The first line break ends anything that was printed before the server started.
                outgoing.write(f"\n{reply}\n".encode())
                outgoing.flush()
