"""BFCL v4 memory: all that a user has said over several sittings, and then one question about it."""

# pip install --no-deps bfcl-eval==2026.3.23 mpmath==1.3.0

from typing import Any

from bfcl_data import row, rows
from bfcl_eval.eval_checker.agentic_eval.agentic_checker import agentic_checker

LIMITS = {"turns": 60, "calls": 120, "depth": 30, "window": 6_144}
PART_CHARS = 4_000
# The checker only looks for words, so all that was heard would pass as an answer.
MAX_ANSWER_CHARS = 500
TASK = (
    "You are a user's assistant. The function `listen` gives the next part of what the user says, and gives each part "
    "only once. Read every part yourself before you ask for the next: call it once in a turn, and never in a loop. "
    "After the last part comes a question about something that the user said. Your result is a short answer to it."
)


def tasks(_folder: str | None) -> list[dict[str, Any]]:
    return [{"id": entry["id"], "kind": entry["scenario"]} for entry in rows("BFCL_v4_memory.json")]


def parts_of(scenario: str) -> list[str]:
    """The user's messages in order, joined while they fit in a part."""
    sittings = rows(f"memory_prereq_conversation/memory_{scenario}.json")
    parts: list[str] = []
    for text in (message["content"] for sitting in sittings for turn in sitting["question"] for message in turn):
        if parts and len(parts[-1]) + len(text) < PART_CHARS:
            parts[-1] += f"\n{text}"
        else:
            parts.append(text)
    return parts


def start(spec: dict[str, Any]) -> dict[str, Any]:
    entry = row("BFCL_v4_memory.json", spec["id"])
    answers = row("possible_answer/BFCL_v4_memory.json", spec["id"])["ground_truth"]
    parts = parts_of(entry["scenario"])
    unread = iter([f"Part {number} of {len(parts)}:\n{text}" for number, text in enumerate(parts, 1)])
    asked = False

    def listen() -> str:
        """Gives the next part of what the user says."""
        nonlocal asked
        part = next(unread, None)
        asked = part is None
        return part or f"The user's question: {entry['question'][0][0]['content']}"

    def check(answer: str) -> dict[str, Any]:
        if not asked:
            return {"fault": "answered before the question", "expected": answers}
        if len(answer) > MAX_ANSWER_CHARS:
            return {"fault": "answer too long", "expected": answers}
        return {"expected": answers} | ({} if agentic_checker(answer, answers)["valid"] else {"fault": "wrong answer"})

    return {"task": TASK, "tools": [listen], "minTurns": len(parts) + 1, "check": check}
