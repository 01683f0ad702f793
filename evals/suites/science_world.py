"""ScienceWorld (Wang et al., 2022; Apache 2.0): school science experiments in a text world. It needs Java."""

# pip install scienceworld==1.2.3 py4j==0.10.9.9

import shutil
from typing import Any, TypedDict

from scienceworld import ScienceWorldEnv

MAX_MOVES = 100
LIMITS = {"turns": 120, "calls": 150}
SIMPLIFICATIONS = "easy"
TASK = """{description}

You are in a text world, where the function `act` does one action. The actions are: {actions}.
Focus only on what the task names, since focusing on anything else ends it as a failure. You have {moves} moves. \
When `done` is true, finish with a few words on what you did.

{observation}"""


class Step(TypedDict):
    observation: str
    done: bool


def new_world() -> ScienceWorldEnv:
    if not shutil.which("java"):
        raise RuntimeError("ScienceWorld needs Java, such as OpenJDK 17, and there is no java on the PATH")
    return ScienceWorldEnv(envStepLimit=MAX_MOVES)


def tasks(_folder: str | None) -> list[dict[str, Any]]:
    """Its own development and test variations are the two sets."""
    world, found = new_world(), []
    for name in world.get_task_names():
        world.load(name, 0, SIMPLIFICATIONS)
        for part, variations in (("dev", world.get_variations_dev()), ("held-out", world.get_variations_test())):
            found += [{"id": f"{name}/{one}", "kind": name, "set": part, "variation": one} for one in variations]
    world.close()
    return found


def start(spec: dict[str, Any]) -> dict[str, Any]:
    world = new_world()
    world.load(spec["kind"], spec["variation"], SIMPLIFICATIONS)
    observation, info = world.reset()
    done = False

    def act(action: str) -> Step:
        """Does one action, such as "look around"."""
        nonlocal done, info
        if done:
            return {"observation": "The task is over.", "done": True}
        seen, _, done, info = world.step(action)
        return {"observation": seen, "done": done}

    def check(_answer: str | None) -> bool | dict[str, Any]:
        score = info["score"]
        return score == 100 or {"fault": "lost" if score < 0 else "unfinished", "expected": f"100, not {score}"}

    actions = ", ".join(one for one in world.get_possible_actions() if one != "reset task")
    task = TASK.format(
        description=world.get_task_description(), actions=actions, moves=MAX_MOVES, observation=observation
    )
    return {"task": task, "tools": [act], "needsNoValue": True, "check": check, "close": world.close}
