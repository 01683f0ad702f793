"""An MCP server on standard input and output. Calls run one at a time, in order, on the main thread."""

import asyncio
import contextlib
import inspect
import json
import os
import queue
import signal
import sys
import threading
import traceback
from typing import Any, BinaryIO

from .target import load_target
from .tools import Tool, tools_of
from .values import to_json

PROTOCOL_VERSION = "2025-06-18"
METHOD_NOT_FOUND, INTERNAL_ERROR = -32601, -32603
EXIT_SECONDS = 5


class Server:
    def __init__(self, settings: dict[str, Any], cleanup: contextlib.ExitStack) -> None:
        self.settings, self.cleanup = settings, cleanup
        self.runner = cleanup.enter_context(asyncio.Runner())
        self.tools: dict[str, Tool] = {}

    def finish(self, value: Any) -> Any:
        """Awaits a value if it needs that. All calls share one event loop, since clients are often bound to theirs."""

        async def wait() -> Any:
            return await value

        return self.runner.run(wait()) if inspect.isawaitable(value) else value

    def load(self) -> dict[str, Any]:
        holder = self.finish(load_target(**self.settings))
        if isinstance(holder, contextlib.AbstractContextManager):
            entered = self.cleanup.enter_context(holder)
        elif isinstance(holder, contextlib.AbstractAsyncContextManager):
            entered = self.finish(holder.__aenter__())
            self.cleanup.callback(lambda: self.finish(holder.__aexit__(None, None, None)))
        else:
            entered = None
        self.tools = tools_of(holder if entered is None else entered)
        info = {"name": "jaz-ts-python-tools", "version": "1"}
        return {"protocolVersion": PROTOCOL_VERSION, "capabilities": {"tools": {}}, "serverInfo": info}

    def call(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            result = to_json(self.finish(self.tools[name].call(arguments)))
        # A function that calls sys.exit, as argparse does, must not take the state of all the others with it.
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            return {"content": [{"type": "text", "text": f"{type(error).__name__}: {error}"}], "isError": True}
        return {"content": [], "structuredContent": {"result": result}}

    def answer(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        match method:
            case "initialize":
                try:
                    return {"result": self.load()}
                except (Exception, SystemExit) as error:
                    return {"error": {"code": INTERNAL_ERROR, "message": report(error)}}
            case "tools/list":
                return {"result": {"tools": [listed(name, tool) for name, tool in self.tools.items()]}}
            case "tools/call":
                return {"result": self.call(params["name"], params.get("arguments") or {})}
        return {"error": {"code": METHOD_NOT_FOUND, "message": f"{method} is not supported"}}


def listed(name: str, tool: Tool) -> dict[str, Any]:
    # MCP wants an object as the result, so every result is the one field of an object.
    output = {"type": "object", "properties": {"result": tool.output}}
    return {"name": name, "description": tool.description, "inputSchema": tool.input, "outputSchema": output}


def report(error: BaseException) -> str:
    """The error, and then the last frames of its traceback that are the user's."""
    own = os.path.dirname(__file__)
    frames = [one for one in traceback.extract_tb(error.__traceback__) if not one.filename.startswith((own, "<frozen"))]
    return "".join([*traceback.format_exception_only(error), *traceback.format_list(frames[-3:])]).strip()


def read(channel: BinaryIO, requests: queue.SimpleQueue, waiting: set[Any]) -> None:
    for line in channel:
        message = json.loads(line)
        if message.get("method") == "notifications/cancelled":
            waiting.discard(message["params"]["requestId"])
        elif "id" in message:
            waiting.add(message["id"])
            requests.put(message)
    waiting.clear()
    requests.put(None)
    # The host has gone, so a call that hangs, or a thread that one started, must not keep this process alive.
    threading.Event().wait(EXIT_SECONDS)
    os._exit(1)


def serve() -> None:
    # What the user's code prints goes to standard error, and what it reads is empty.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout.reconfigure(line_buffering=True)
    # Ctrl-C reaches the whole process group, and the host decides what it ends.
    signal.signal(signal.SIGINT, lambda *_: None)
    requests, waiting = queue.SimpleQueue(), set()
    threading.Thread(target=read, args=(incoming, requests, waiting), daemon=True).start()
    with contextlib.ExitStack() as cleanup, contextlib.suppress(BrokenPipeError):
        server = Server(json.loads(os.environ.pop("JAZ_PYTHON_TOOLS")), cleanup)
        for request in iter(requests.get, None):
            if request["id"] not in waiting:
                continue
            answer = server.answer(request["method"], request.get("params") or {})
            waiting.discard(request["id"])
            outgoing.write(f"{json.dumps({'jsonrpc': '2.0', 'id': request['id'], **answer})}\n".encode())
            outgoing.flush()
