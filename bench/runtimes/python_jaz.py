"""The workloads on Python JAZ. Run as: python python_jaz.py WORKLOAD [BASE_URL]"""

import asyncio
import itertools
import json
import re
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import jaz
from jaz.llm import LiteLLM, MockLLM
from jaz.repl import PythonREPL

MODEL_SECONDS = 0.05
GROUP_BY = """
totals = {}
for row in rows:
    totals[row["region"]] = totals.get(row["region"], 0) + row["amount"]
return totals
"""
# The agent's invoke blocks, so children run side by side only on threads.
FAN_OUT = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(200) as pool:
    total = sum(pool.map(lambda n: invoke(task="Add one", n=n), numbers))
return total
"""


def timed(work: Callable[[], Any], expected: object) -> float:
    start = time.perf_counter()
    result = work()
    elapsed = time.perf_counter() - start
    assert result == expected, result
    return elapsed * 1000


def answer(n: int) -> float:
    jaz.configure(llm=MockLLM(lambda _: f"return {n} + 1"))
    return timed(lambda: jaz.invoke(task="Add one", n=n), n + 1)


def start() -> None:
    jaz.configure(llm=LiteLLM(model="openai/bench", api_base=sys.argv[2], api_key="none"))
    assert jaz.invoke(task="Return 42") == 42


def per_turn(turns: int) -> float:
    from jaz.hooks import BudgetPool, IterationLimit, ReturnType, TrajectoryRecorder

    def run(count: int) -> float:
        middle = (f"total += {turn}\nprint(total)" for turn in range(1, count - 1))
        replies = itertools.chain(["total = 0"], middle, ["return total"])
        jaz.configure(llm=MockLLM(lambda _: next(replies)))
        with (
            tempfile.TemporaryDirectory() as folder,
            IterationLimit(2000),
            BudgetPool(calls_budget=2000),
        ):
            hooks = (TrajectoryRecorder(f"{folder}/trace.json"), ReturnType(int))
            return timed(lambda: jaz.invoke(*hooks, task="Count"), (count - 2) * (count - 1) // 2)

    run(10)
    return run(turns) / turns


def concurrent() -> float:
    async def reply(messages: list[Any]) -> str:
        await asyncio.sleep(MODEL_SECONDS)
        return "return " + re.findall(r"Add one to (\d+)", str(messages[-1]))[0] + " + 1"

    async def together() -> list[object]:
        return await asyncio.gather(*[jaz.ainvoke(task=f"Add one to {n}", n=n) for n in range(1000)])

    jaz.configure(llm=MockLLM(reply))
    return timed(lambda: asyncio.run(together()), list(range(1, 1001)))


def children() -> float:
    def reply(messages: list[Any]) -> str:
        time.sleep(MODEL_SECONDS)
        return FAN_OUT if "Fan out" in str(messages[-1]) else "return n + 1"

    jaz.configure(llm=MockLLM(reply), repl=PythonREPL(allowed_imports=["concurrent", "concurrent.*"]))
    return timed(lambda: jaz.invoke(task="Fan out", numbers=list(range(200))), 20_100)


def group_by(count: int) -> float:
    rows = [{"id": n, "region": f"r{n % 7}", "amount": n % 100} for n in range(count)]
    jaz.configure(llm=MockLLM(lambda _: GROUP_BY))
    return timed(lambda: sum(jaz.invoke(task="Total the amounts by region", rows=rows).values()), count * 49.5)


WORKLOADS: dict[str, Callable[[], float | None]] = {
    "start": start,
    "one-turn": lambda: statistics.median(answer(n) for n in range(1000)),
    "turns-100": lambda: per_turn(100),
    "turns-1000": lambda: per_turn(1000),
    "concurrent": concurrent,
    "children": children,
    "group-by": lambda: [group_by(1000), group_by(100_000)][1],
}

if sys.argv[1] != "start":
    answer(0)
ms = WORKLOADS[sys.argv[1]]()
peak = {"peakMb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}
print(json.dumps(peak if ms is None else {"ms": ms, **peak}), flush=True)
