"""The workloads on Python JAZ. Run as: python python_jaz.py WORKLOAD [BASE_URL]"""

import asyncio
import contextlib
import itertools
import json
import re
import resource
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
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
# The same workloads, sizes and limits as in orders.mjs and harness.mjs.
ANALYSIS = [
    """
totals = {}
for row in rows:
    totals[row["region"]] = totals.get(row["region"], 0) + row["amount"]
print(totals)
""",
    """
by_amount = sorted(rows, key=lambda row: row["amount"], reverse=True)
print(by_amount[:3])
""",
    """
wide = [{**row, "share": row["amount"] / totals[row["region"]]} for row in rows]
print(wide[1])
""",
    r"""
import re
pattern = re.compile(r"-\d*7\d$")
matching = [row for row in rows if pattern.search(row["customer"])]
print(len(matching))
""",
    """
by_id = {row["id"]: row for row in wide}
share = sum(by_id[row["id"]]["share"] for row in matching)
return [*totals.values(), by_amount[0]["id"], by_amount[-1]["id"], len(matching), round(share * 1e9)]
""",
]
CALL_PER_ROW = 'return sum(rate(row["region"]) * row["amount"] for row in rows)'
WRITE_PER_ROW = """
for row in rows:
    row["doubled"] = row["amount"] * 2
return len(rows)
"""
WARM_UP_ROWS = 1000
PER_ROW_ROWS = 10_000
BUSY_LOOP = "while True:\n    pass"
BUSY_SECONDS = 0.5
ABORTED_BUSY_SECONDS = 3
ABORT_AFTER_SECONDS = 0.5
BUSY_FAN_OUT = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(20) as pool:
    total = sum(pool.map(lambda _: invoke(task="Loop"), range(20)))
return total
"""

Row = dict[str, Any]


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


def orders(count: int) -> list[Row]:
    return [
        {
            "id": n,
            "customer": f"customer-{n * 7919 % 5000}",
            "region": f"r{n % 7}",
            "amount": n * 2_654_435_761 % 1_000_003,
        }
        for n in range(count)
    ]


def expected_answer(rows: list[Row]) -> list[int]:
    totals = {f"r{n}": sum(row["amount"] for row in itertools.islice(rows, n, None, 7)) for n in range(7)}
    largest, smallest = (pick(rows, key=lambda row: row["amount"])["id"] for pick in (max, min))
    shares = [row["amount"] / totals[row["region"]] for row in rows if row["customer"][-2] == "7"]
    return [*totals.values(), largest, smallest, len(shares), round(sum(shares) * 1e9)]


def analysis(count: int) -> float:
    rows = orders(count)
    replies = iter(ANALYSIS)
    jaz.configure(llm=MockLLM(lambda _: next(replies)), repl=PythonREPL(allowed_imports=["re"]))
    return timed(lambda: jaz.invoke(task="Analyse the orders", rows=rows), expected_answer(rows))


def rate(region: str) -> int:
    return int(region[1:]) + 1


def call_per_row(count: int) -> float:
    rows = orders(count)
    jaz.configure(llm=MockLLM(lambda _: CALL_PER_ROW))
    expected = sum(rate(row["region"]) * row["amount"] for row in rows)
    return timed(lambda: jaz.invoke(task="Total at each region's rate", rows=rows, rate=rate), expected)


def write_per_row(count: int) -> float:
    rows = orders(count)
    jaz.configure(llm=MockLLM(lambda _: WRITE_PER_ROW))
    elapsed = timed(lambda: jaz.invoke(task="Double each amount", rows=rows), count)
    assert all(row["doubled"] == row["amount"] * 2 for row in rows)
    return elapsed


def warmed_up(workload: Callable[[int], float], count: int) -> float:
    workload(WARM_UP_ROWS)
    return workload(count)


def loops(roots: int, steps: int) -> float:
    def together() -> list[object]:
        with ThreadPoolExecutor() as pool:
            others = [pool.submit(jaz.invoke, task="Add up") for _ in range(roots - 1)]
            return [jaz.invoke(task="Add up"), *(other.result() for other in others)]

    # Its fastest form. A `for` statement is checked against the time limit at each line, and is many times slower.
    jaz.configure(llm=MockLLM(lambda _: f"return sum(i % 7 for i in range({steps}))"))
    return timed(together, [21 * (steps // 7) + sum(range(steps % 7))] * roots)


def busy_reply(messages: list[Any]) -> str:
    """Loops until the time limit, then returns."""
    return "return 1" if "TimeoutError" in str(messages[-1]) else BUSY_LOOP


async def event_loop_delay() -> float:
    tick_seconds = 0.005
    jaz.configure(llm=MockLLM(busy_reply), repl=PythonREPL(exec_timeout=BUSY_SECONDS))
    runs = asyncio.gather(*[jaz.ainvoke(task="Loop") for _ in range(8)])
    worst = 0.0
    while not runs.done():
        due = time.perf_counter() + tick_seconds
        await asyncio.sleep(tick_seconds)
        worst = max(worst, time.perf_counter() - due)
    assert runs.result() == [1] * 8
    return worst * 1000


def neighbour() -> float:
    child_started = threading.Event()

    def reply(messages: list[Any]) -> str:
        last = str(messages[-1])
        if "Add one" in last:
            return "return n + 1"
        if "Fan out" in last:
            return BUSY_FAN_OUT
        child_started.set()
        return busy_reply(messages)

    repl = PythonREPL(exec_timeout=BUSY_SECONDS, allowed_imports=["concurrent", "concurrent.*"])
    jaz.configure(llm=MockLLM(reply), repl=repl)
    with ThreadPoolExecutor() as pool:
        busy = pool.submit(jaz.invoke, task="Fan out")
        child_started.wait()
        due = time.perf_counter() + 0.2
        time.sleep(0.2)
        assert jaz.invoke(task="Add one", n=1) == 2
        elapsed = time.perf_counter() - due
        busy.result()
    return elapsed * 1000


async def abort() -> float:
    jaz.configure(llm=MockLLM(busy_reply), repl=PythonREPL(exec_timeout=ABORTED_BUSY_SECONDS))
    run = asyncio.ensure_future(jaz.ainvoke(task="Loop"))
    due = time.perf_counter() + ABORT_AFTER_SECONDS
    await asyncio.sleep(ABORT_AFTER_SECONDS)
    run.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await run
    return (time.perf_counter() - due) * 1000


WORKLOADS: dict[str, Callable[[], float | None]] = {
    "start": start,
    "one-turn": lambda: statistics.median(answer(n) for n in range(1000)),
    "turns-100": lambda: per_turn(100),
    "turns-1000": lambda: per_turn(1000),
    "concurrent": concurrent,
    "children": children,
    "group-by": lambda: warmed_up(group_by, 100_000),
    "analysis": lambda: warmed_up(analysis, 100_000),
    "analysis-million": lambda: warmed_up(analysis, 1_000_000),
    "call-per-row": lambda: warmed_up(call_per_row, PER_ROW_ROWS),
    "write-per-row": lambda: warmed_up(write_per_row, PER_ROW_ROWS),
    "loop": lambda: warmed_up(lambda steps: loops(1, steps), 20_000_000),
    "two-loops": lambda: warmed_up(lambda steps: loops(2, steps), 20_000_000),
    "event-loop-delay": lambda: asyncio.run(event_loop_delay()),
    "neighbour": neighbour,
    "abort": lambda: asyncio.run(abort()),
}

if sys.argv[1] != "start":
    answer(0)
ms = WORKLOADS[sys.argv[1]]()
peak = {"peakMb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}
print(json.dumps(peak if ms is None else {"ms": ms, **peak}), flush=True)
