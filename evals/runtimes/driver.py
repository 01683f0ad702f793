"""Runs one task on Python JAZ for python-jaz.ts, which holds the model, the task's functions and its checker.

Both sides write lines of JSON. The first line of input is the task, and the others answer what is asked here.
"""

import contextlib
import functools
import inspect
import itertools
import json
import keyword
import operator
import os
import re
import sys
import threading
from collections.abc import Callable
from typing import Any, Literal

import jaz
from jaz import exceptions
from jaz.hooks import ContextWindowWarning, Hook, RecursionLimit, ReturnType, ValidateReturn, effects, events
from jaz.llm import BaseLLM, LLMResponse, ModelInfo, RetryPolicy
from jaz.protocol import CodeOnlyProtocol
from jaz.repl import Continue, PythonREPL, Raise, Return

# JavaScript has patterns, JSON, dates and maths without an import.
MODULES = "collections datetime decimal functools heapq itertools json math re statistics string time typing _strptime"
STOPS = {
    exceptions.IterationLimitExhaustedError: "out of turns",
    exceptions.ContextWindowExceededError: "context overflow",
    exceptions.ContentPolicyViolationError: "filtered",
}
MODEL_ERRORS = {
    "ContextOverflowError": exceptions.ContextWindowExceededError,
    "ContentFilterError": exceptions.ContentPolicyViolationError,
}
SCALARS = {"string": str, "number": int | float, "integer": int, "boolean": bool, "null": None}
CONVERSATION = "The user's first message is in `message`. Return your answer to it, and you will be shown the next."
# Python JAZ has no text of its own for this warning. This one gives the same advice as that of jaz-ts.
HAND_OVER = (
    "Your context window is nearly full. Unless you can finish now, hand over to a fresh model:\n"
    'return invoke({inputs}, notes="what is done, and what is next", earlier=[*earlier, *__history__])\n'
    "Leave out `*earlier` if you have none. In the notes, tell it "
    "to search the `repl_output` of the entries of `earlier` in code for what it needs."
)
# It goes by the request before, without the newest output, so it must warn sooner than jaz-ts does.
HAND_OVER_FRACTION = 0.55

# Tracebacks name each turn's code at random, so no saved reply would be found again, and no turn would seem repeated.
CELL_NAME = re.compile(r"<repl_[0-9a-f]+_\d+>")

# Whatever else is printed goes to standard error.
channel = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
ids = itertools.count()
asking = threading.Lock()


class HostError(RuntimeError):
    """An error in Node. `name` is its class there."""

    name = ""


def tell(message_type: str, **fields: Any) -> None:
    line = json.dumps({"type": message_type, **fields}, allow_nan=False)
    try:
        channel.write(f"{line}\n")
        channel.flush()
    except BrokenPipeError:
        os._exit(1)


def ask(message_type: str, **fields: Any) -> Any:
    with asking:
        own = next(ids)
        tell(message_type, id=own, **fields)
        # A turn that ran out of time may have left its answer unread.
        answer = next((one for one in map(json.loads, sys.stdin.buffer) if one["id"] == own), None) or os._exit(1)
    if "error" not in answer:
        return answer["value"]
    error = HostError(answer["error"])
    error.name = answer["name"]
    raise error


def annotation(schema: dict[str, Any]) -> Any:
    """A record is a plain dict, since a TypedDict would fill the prompt with dict's own documentation."""
    if "anyOf" in schema:
        return functools.reduce(operator.or_, map(annotation, schema["anyOf"]))
    if "enum" in schema:
        return Literal[*schema["enum"]]
    if schema.get("type") == "array":
        return list[annotation(schema["items"])] if schema.get("items") else list
    if schema.get("type") == "object":
        values = schema.get("additionalProperties")
        return dict[str, annotation(values)] if isinstance(values, dict) and "properties" not in schema else dict
    return SCALARS.get(str(schema.get("type")), Any)


def declared(name: str, doc: str, signature: inspect.Signature, send: Callable[..., Any]) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        return send(signature.bind(*args, **kwargs))

    function.__name__ = function.__qualname__ = name
    function.__doc__, function.__signature__ = doc, signature
    return function


def parameter(name: str, **details: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, **details)


def host_function(name: str, doc: str, parameters: list[str]) -> Callable[..., Any]:
    signature = inspect.Signature([parameter(one) for one in parameters])
    return declared(name, doc, signature, lambda bound: ask("function", name=name, values=bound.args))


def field_lines(title: str, schema: dict[str, Any], typed: bool) -> list[str]:
    def line(name: str, field: dict[str, Any]) -> str:
        kind = f" ({inspect.formatannotation(annotation(field))})" if typed else ""
        return f"    {name}{kind}: {field.get('description', '')}".rstrip(": ")

    lines = [line(*one) for one in schema.get("properties", {}).items() if typed or "description" in one[1]]
    return [title, *lines] if lines else []


def host_tool(name: str, definition: dict[str, Any]) -> Callable[..., Any]:
    """A typed function with a docstring, as a user of Python JAZ would write it."""
    takes, gives = definition["input"], definition.get("output") or {}
    fields, required = takes.get("properties", {}), takes.get("required", [])
    names = {
        f"{one}_" if keyword.iskeyword(one) else one: one for one in sorted(fields, key=lambda x: x not in required)
    }
    parameters = [
        parameter(shown, annotation=annotation(fields[one]))
        if one in required
        else parameter(shown, annotation=annotation(fields[one]), default=fields[one].get("default"))
        for shown, one in names.items()
    ]
    doc = [definition["description"], *field_lines("Args:", takes, False), *field_lines("Returns:", gives, True)]

    def send(bound: inspect.BoundArguments) -> Any:
        return ask("tool", name=name, argument={names[shown]: value for shown, value in bound.arguments.items()})

    return declared(name, "\n".join(doc), inspect.Signature(parameters, return_annotation=annotation(gives)), send)


def stop_of(error: BaseException) -> str | None:
    return next((stop for kind, stop in STOPS.items() if isinstance(error, kind)), None)


class HostModel(BaseLLM):
    depth = 1

    def __init__(self, window: int | None) -> None:
        super().__init__(retry_policy=RetryPolicy(max_retries=3, wait_min=0.5))
        self.window = window

    @property
    def model_info(self) -> ModelInfo:
        return ModelInfo(max_input_tokens=self.window)

    def complete(self, messages: list[Any]) -> LLMResponse:
        plain = [{"role": one["role"], "content": CELL_NAME.sub("<repl>", one["content"])} for one in messages]
        try:
            reply = ask("complete", messages=plain, depth=HostModel.depth)
        except HostError as error:
            raise MODEL_ERRORS.get(error.name, exceptions.ServerError)(str(error)) from None
        usage = reply.get("usage") or {}
        return LLMResponse(reply["text"], usage.get("inputTokens"), usage.get("outputTokens"))


class Unfenced(CodeOnlyProtocol):
    def parse(self, llm_response: Any) -> str:
        text = super().parse(llm_response)
        return "\n".join(re.findall(r"^```(?:python|py)?[ \t]*\n(.*?)^```", text, re.DOTALL | re.MULTILINE)) or text


class Watcher(Hook):
    """Reports to Node, and limits the turns of each invoke or message."""

    def __init__(self, turns: int) -> None:
        self.turns, self.message_start = turns, 0

    def on_llm_query_enter(self, event: events.LLMQueryEnter) -> list[effects.Effect]:
        HostModel.depth = event.depth
        if event.iteration - (self.message_start if event.depth == 1 else 0) < self.turns:
            return []
        return [effects.Abort(error=exceptions.IterationLimitExhaustedError(f"No result in {self.turns} turns"))]

    def on_llm_query_exit(self, event: events.LLMQueryExit) -> list[effects.Effect]:
        if isinstance(event.outcome, events.Failed) and not stop_of(event.outcome.exception):
            tell("outage", error=str(event.outcome.exception))
        return []

    def on_invoke_exit(self, event: events.InvokeExit) -> list[effects.Effect]:
        if event.depth > 1 and isinstance(getattr(event.outcome, "result", None), Return):
            tell("sub-invoke")
        return []


class Conversation(Hook):
    """Python JAZ has no conversations, so one invoke goes on: a return is answered with the user's next message."""

    def __init__(self, messages: list[dict[str, Any]], tools: dict[str, Callable[..., Any]], watcher: Watcher) -> None:
        self.messages, self.tools, self.watcher = messages, tools, watcher
        self.answers: list[str] = []
        self.unbound: dict[str, Any] = {}

    def on_repl_exec_enter(self, event: events.REPLExecEnter) -> list[effects.Effect]:
        entries, self.unbound = self.unbound, {}
        taken = entries.keys() & event.namespace.keys()
        return [effects.DropFromNamespace(names=taken), effects.AddToNamespace(entries=entries)] if entries else []

    def on_repl_exec_complete(self, event: events.REPLExecComplete) -> list[effects.Effect]:
        result = event.exec_result
        if not isinstance(result, Return | Raise):
            return []
        self.answers.append(str(result[0]))
        if not ask("answered", index=len(self.answers) - 1) or len(self.answers) == len(self.messages):
            return [effects.ModifyExecResult(result=Return(self.answers))]
        message = self.messages[len(self.answers)]
        new = {name: self.tools[name] for name in message.get("newTools", [])}
        self.unbound, self.watcher.message_start = {"message": message["text"], **new}, event.iteration + 1
        shown = [f"New function {name}{inspect.signature(one)}\n{one.__doc__}" for name, one in new.items()]
        output = "\n\n".join([*shown, f"The user has your answer, and writes:\n{message['text']}"])
        return [effects.ModifyExecResult(result=Continue(output=output))]


class Turns(list):
    def __repr__(self) -> str:
        return f"<a list of {len(self)} history entries, oldest first, to search in code>"


class BriefHistory(Hook):
    """Shown as a list, a history that is handed over would fill a quarter of the window."""

    def on_invoke_enter(self, event: events.InvokeEnter) -> list[effects.Effect]:
        earlier = event.inputs.get("earlier")
        if not isinstance(earlier, list):
            return []
        return [effects.DropInputs(names={"earlier"}), effects.AddInputs(inputs={"earlier": Turns(earlier)})]


def hand_over(inputs: dict[str, Any], window: int | None) -> contextlib.AbstractContextManager[Any]:
    text = HAND_OVER.format(inputs=", ".join(f"{name}={name}" for name in inputs))
    return ContextWindowWarning(HAND_OVER_FRACTION, text) if window else contextlib.nullcontext()


def run(job: dict[str, Any]) -> dict[str, Any]:
    limits, messages = job["limits"], job.get("messages")
    jaz.configure(
        llm=HostModel(limits.get("window")),
        # Frames of this file in a traceback would count against its tokens.
        # Its time limit also counts the wait for sub-invokes, so it is left wide open and Node ends code that hangs.
        repl=PythonREPL(exec_timeout=86_400, allowed_imports=MODULES.split(), traceback_verbosity="repl_only"),
        protocol=(Unfenced if job["unfence"] else CodeOnlyProtocol)(
            max_invoke_input_length=limits["maxInputChars"], max_repl_output_length=limits["maxOutputChars"]
        ),
    )
    tools = {name: host_tool(name, definition) for name, definition in job["tools"].items()}
    later = {name for message in (messages or [])[1:] for name in message.get("newTools", [])}
    inputs = {"task": job["task"], **job["data"], **{name: one for name, one in tools.items() if name not in later}}
    inputs |= {name: host_function(name, **one) for name, one in job["functions"].items()}
    watcher = Watcher(limits["turns"])
    if messages:
        inputs |= {"task": f"{job['task']}\n{CONVERSATION}", "message": messages[0]["text"]}
        hooks = [Conversation(messages, tools, watcher)]
    else:
        hooks = [ReturnType(annotation(job["returns"])), ValidateReturn(lambda value: ask("check", value=value))]
    with RecursionLimit(max_depth=limits["depth"]), watcher, BriefHistory(), hand_over(inputs, limits.get("window")):
        try:
            return {"value": jaz.invoke(*hooks, **inputs)}
        except Exception as error:
            return {"stop": stop_of(error) or "threw", "error": f"{type(error).__name__}: {error}"}


tell("end", ending=run(json.loads(sys.stdin.buffer.readline())))
