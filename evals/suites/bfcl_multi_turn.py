"""BFCL v4 multi-turn: a user's messages, answered with the functions of one or two simulated services."""

# pip install --no-deps bfcl-eval==2026.3.23 mpmath==1.3.0

import contextlib
import itertools
import json
from typing import Any

from bfcl_data import row, rows
from bfcl_eval.constants.default_prompts import DEFAULT_USER_PROMPT_FOR_ADDITIONAL_FUNCTION_FC, MAXIMUM_STEP_LIMIT
from bfcl_eval.constants.executable_backend_config import MULTI_TURN_FUNC_DOC_FILE_MAPPING
from bfcl_eval.eval_checker.multi_turn_eval.multi_turn_checker import multi_turn_checker
from bfcl_eval.eval_checker.multi_turn_eval.multi_turn_utils import execute_multi_turn_func_call

LIMITS = {"turns": MAXIMUM_STEP_LIMIT, "calls": 160}
KINDS = ("base", "miss_func", "miss_param", "long_context")
TYPES = {"dict": "object", "float": "number", "tuple": "array"}
TASK = (
    "Do what the user asks by calling the functions that you have. If none of them can do it, or the user has left "
    "out a value that you need and cannot look up, say so. End each message with a short answer to the user."
)


def tasks(_folder: str | None) -> list[dict[str, Any]]:
    """The four kinds are variations of the same 200 conversations, so a conversation's number is its group."""
    entries = [(kind, entry) for kind in KINDS for entry in rows(f"BFCL_v4_multi_turn_{kind}.json")]
    # Tasks with the same functions are neighbours, so that a server can reuse the start of the prompt.
    entries.sort(key=lambda pair: pair[1]["involved_classes"])
    return [{"id": entry["id"], "kind": kind, "group": entry["id"].rsplit("_", 1)[1]} for kind, entry in entries]


def json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    converted = {**schema, "type": TYPES.get(schema["type"], schema["type"])} if "type" in schema else dict(schema)
    if "properties" in schema:
        converted["properties"] = {name: json_schema(one) for name, one in schema["properties"].items()}
    if isinstance(schema.get("items"), dict):
        converted["items"] = json_schema(schema["items"])
    if "description" in schema:
        converted["description"] = schema["description"].strip()
    return converted


def start(spec: dict[str, Any]) -> dict[str, Any]:
    category = f"multi_turn_{spec['kind']}"
    entry = row(f"BFCL_v4_{category}.json", spec["id"])
    truth = row(f"possible_answer/BFCL_v4_{category}.json", spec["id"])["ground_truth"]
    world = entry["initial_config"], entry["involved_classes"], "agent", entry["id"], "long_context" in category
    # For each message, each call as a step of its own.
    calls: list[list[list[str]]] = [[]]
    checks = itertools.count()

    def tool(doc: dict[str, Any]) -> dict[str, Any]:
        def run(**arguments: Any) -> Any:
            # BFCL evaluates this text, so the agent's names and values are in it only as literals.
            call = f"{doc['name']}(**{arguments!r})"
            calls[-1].append([call])
            [result], _ = execute_multi_turn_func_call([call], *world)
            with contextlib.suppress(ValueError):
                return json.loads(result)
            return result

        schemas = {"input": json_schema(doc["parameters"]), "output": json_schema(doc["response"])}
        return {"run": run, "description": doc["description"], **schemas}

    def verdict(messages: int) -> dict[str, Any]:
        # The checker keeps its services between calls, under the model's name.
        result = multi_turn_checker(calls[:messages], truth[:messages], entry, category, f"check{next(checks)}")
        fault = {} if result["valid"] else {"fault": result["error_type"].split(":")[-1].replace("_", " ")}
        return {**fault, "expected": truth}

    def answered(index: int) -> bool:
        calls.append([])
        return "fault" not in verdict(index + 1)

    def message(index: int, turn: list[dict[str, str]]) -> dict[str, Any]:
        if added := entry.get("missed_function", {}).get(str(index)):
            return {"text": DEFAULT_USER_PROMPT_FOR_ADDITIONAL_FUNCTION_FC, "newTools": added}
        return {"text": "\n".join(one["content"] for one in turn)}

    files = [MULTI_TURN_FUNC_DOC_FILE_MAPPING[name] for name in entry["involved_classes"]]
    return {
        "task": TASK,
        "tools": {doc["name"]: tool(doc) for file in files for doc in rows(f"multi_turn_func_doc/{file}")},
        "messages": list(itertools.starmap(message, enumerate(entry["question"]))),
        "answered": answered,
        "check": lambda answers: verdict(len(answers)),
    }
