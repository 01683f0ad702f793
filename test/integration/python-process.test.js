// What only a CPython process does: its limits, its output, its threads and its lifetime.
import { AsyncLocalStorage } from "node:async_hooks";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { invoke } from "jaz-ts";
import { pythonRepl } from "jaz-ts/repl";
import { record, replay, resume } from "jaz-ts/trace";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { byDepth, observationsIn, printed } from "../support/agent.js";
import { isAlive } from "../support/processes.js";
import { lines, PYTHON, PYTHONS, runnersFor } from "../support/python.js";
import { cutBefore, newPath } from "../trace/support.js";

const imports = ["*"];
const LOST = "Variables were lost; the inputs are defined again.";
const COMPUTE = "import time\nuntil = time.thread_time() + 0.2\nwhile time.thread_time() < until: pass";
const PID = "import os\nreturn os.getpid()";

const ends = (pid) => vi.waitFor(() => expect(isAlive(pid)).toBe(false), { timeout: 20_000 });

/** A function for agent code to call, and a promise of what it is first called with. */
function signalled() {
  let tell;
  const told = new Promise((resolve) => (tell = resolve));
  return [(value) => void tell(value), told];
}

describe.each(PYTHONS)("stopping in %s", (python) => {
  const { play } = runnersFor({ python, imports, timeoutMs: 300 });
  const SETUP = "import concurrent.futures, contextlib, os, signal, socket, subprocess, threading, time\nkept = 1";

  test.each([
    ["a read from a silent socket", 'socket.create_connection(("127.0.0.1", port)).recv(1)'],
    ["a subprocess", 'subprocess.run(["sleep", "600"])'],
    ["a shell command", 'os.system("sleep 600")\nwhile True: pass'],
    ["a lock", "lock = threading.Lock()\nlock.acquire()\nlock.acquire()"],
    ["a loop of short sleeps and calls", "def poll():\n    while True: time.sleep(0.003); call()\npoll()"],
    ["a flood of output", "while True: print('x' * 100)"],
    ["a flood of long lines", "line = 'x' * 10**6\nwhile True: print(line)"],
    ["a subprocess that prints without end", 'subprocess.run(["yes"])'],
    [
      "a loop that catches everything, twice",
      lines("try:", " try:", "  while True: pass", " except BaseException: kept = 2", "except BaseException: kept = 3"),
    ],
  ])("%s ends at the time limit, and costs no variable", async (_, code) => {
    const server = createServer((socket) => socket.on("error", () => {})).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const { value, seen } = await play([SETUP, code, "return kept"], { port: server.address().port, call() {} });
    expect([value, seen[1].includes("TimeLimitError"), seen[1].includes(LOST)]).toEqual([1, true, false]);
  });

  test("the threads of stopped code go no further", async () => {
    const code = lines(
      "n = 0",
      "def spin(_):",
      "    global n",
      "    while True: n += 1",
      "with concurrent.futures.ThreadPoolExecutor(2) as pool: list(pool.map(spin, range(4)))",
    );
    const { value } = await play([SETUP, code, "before = n\nawait pause()\nreturn [before > 0, n - before]"], {
      pause: () => sleep(100),
    });
    expect(value).toEqual([true, 0]);
  });

  test.each([
    ["C code", "sum(range(10**15))"],
    ["code that ignores the signal", "signal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass"],
  ])("%s is killed, the model is told once, and the next turn has its inputs", async (_, code) => {
    const replies = [SETUP, `print("before")\n${code}`, "print(n)\nkept", "return n"];
    const { value, seen } = await play(replies, { n: 5 });
    expect(seen[1]).toMatch(/before\n\[Python had to be killed.*Variables were lost.*TimeLimitError/s);
    expect([value, seen[2]]).toEqual([5, expect.stringMatching(/^<output>\n5\n<\/output>.*NameError/s)]);
  });
});

const { play, resultOf, observe } = runnersFor({ python: PYTHON, imports });

describe("the time limit", () => {
  const short = { options: { timeoutMs: 500 } };

  test.runIf(process.platform === "linux")("does not run while the process is stopped", async () => {
    const freeze = (pid) => {
      process.kill(pid, "SIGSTOP");
      setTimeout(() => process.kill(pid, "SIGCONT"), 1500);
    };
    expect(await resultOf(`import os\nfreeze(os.getpid())\n${COMPUTE}\nreturn 1`, { freeze }, short)).toBe(1);
  });

  test.runIf(process.platform === "linux")("does not run while the process waits for a core", async () => {
    const code = lines(
      "import os, subprocess",
      "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])",
      "rivals = [subprocess.Popen('while :; do :; done', shell=True) for _ in range(5)]",
    );
    const timed = `import time\nstart = time.time()\n${COMPUTE}\nreturn time.time() - start`;
    expect(await resultOf([`# timeout: 3\n${code}`, timed], {}, short)).toBeGreaterThan(0.5);
  });

  test("adds up short computations between awaits", async () => {
    const loop = `n = 0\nwhile True:\n    exec(compute)\n    n += 1\n    await now()`;
    const inputs = { compute: COMPUTE.replace("0.2", "0.002"), now: async () => {} };
    // 250 of them take the whole limit.
    expect(await resultOf([loop, "return n"], inputs, short)).toBeLessThan(275);
  });

  test("holds under fake timers", async () => {
    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
    expect(await observe("import asyncio\nawait asyncio.sleep(0.01)\nwhile True: pass", {}, short)).toContain(
      "TimeLimitError",
    );
  });

  test("does not run while siblings compute", async () => {
    const model = byDepth(
      "import asyncio\nreturn await asyncio.gather(*[invoke() for _ in range(6)])",
      `${COMPUTE}\nreturn 1`,
    );
    const repl = pythonRepl({ python: PYTHON, timeoutMs: 500 });
    expect(await invoke({}, { model, repl })).toEqual([1, 1, 1, 1, 1, 1]);
  });

  test("does not run while a request waits for a host that is busy", async () => {
    const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
    const timer = setInterval(block, 1);
    onTestFinished(() => clearInterval(timer));
    expect(
      await resultOf(
        `for _ in range(2):\n    exec(compute)\n    call()\nreturn 1`,
        { compute: COMPUTE.replace("0.2", "0.1"), call() {} },
        short,
      ),
    ).toBe(1);
  });
});

describe("a busy root", () => {
  test.each(["while True: pass", "sum(range(10**15))"])(
    "in `%s` holds up neither the host nor another root, and an abort ends its process",
    async (code) => {
      const [tell, told] = signalled();
      const controller = new AbortController();
      const options = { signal: controller.signal, options: { timeoutMs: 600_000 } };
      const busy = resultOf(`import os\ntell(os.getpid())\n${code}`, { tell }, options).catch((error) => error);
      const pid = await told;
      expect(await resultOf(PID)).not.toBe(pid);
      controller.abort();
      expect((await busy).name).toBe("CancelledError");
      await ends(pid);
    },
  );

  test("starts a child only at its next await, so that the child's prompt does not depend on its speed", async () => {
    const model = byDepth(`child = invoke(box=box)\n${COMPUTE}\nbox["word"] = "later"\nreturn await child`, "return 1");
    await invoke({ box: { word: "first" } }, { model, repl: pythonRepl({ python: PYTHON }) });
    expect(model.requests.at(-1).messages.at(-1).content).toContain("later");
  });

  test("does not block the host while another invoke's prompt needs a signature of its", async () => {
    const [tell, told] = signalled();
    const controller = new AbortController();
    const given = await new Promise((keep) => {
      const model = byDepth("keep(lambda n: n)\nawait invoke(tell=tell)", "tell(1)\nwhile True: pass");
      const repl = pythonRepl({ python: PYTHON, timeoutMs: 600_000 });
      invoke({ tell, keep }, { model, repl, signal: controller.signal }).catch(() => {});
    });
    await told;
    const stranger = invoke({ given }, { model: byDepth("return 1") });
    await sleep(200);
    controller.abort();
    expect(await stranger).toBe(1);
  });

  test("sees the host's changes after its next write or sleep", async () => {
    const state = { flag: 0, beat: 0 };
    const later = () => void setTimeout(() => state.flag++, 100);
    const code = lines(
      "import time",
      "later()",
      'while state["flag"] < 1: state["beat"] += 1',
      "later()",
      "def wait():",
      '    while state["flag"] < 2: time.sleep(0.01)',
      "wait()",
      "return 1",
    );
    expect(await resultOf(code, { state, later })).toBe(1);
  });

  test("neither loses nor repeats elements of a list that the host is rotating, and sees it anew after a sleep", async () => {
    const queue = Array.from({ length: 100_000 }, (_, n) => n);
    const timer = setInterval(() => queue.push(queue.shift()), 1);
    onTestFinished(() => clearInterval(timer));
    const code = lines(
      "import copy, time",
      "sizes = [len(set(queue)), len(set(copy.deepcopy(queue)))]",
      "first = queue[0]",
      "def wait():",
      "    while queue[0] == first: time.sleep(0.01)",
      "wait()",
      "return sizes",
    );
    expect(await resultOf(code, { queue })).toEqual([100_000, 100_000]);
  });

  test("finishes before the host's own call of its function, and keeps its async context", async () => {
    const storage = new AsyncLocalStorage();
    let seen;
    const later = (read) => void setTimeout(() => storage.run("timer", () => (seen = read())), 30);
    const code = lines(
      "import time",
      "n = 0",
      "later(lambda: [n, where()])",
      "until = time.time() + 0.5",
      "while time.time() < until: pass",
      "n, here = 1, where()",
      "await pause()",
      "return here",
    );
    const inputs = { later, where: () => storage.getStore(), pause: () => sleep(50) };
    expect([await storage.run("caller", () => resultOf(code, inputs)), seen]).toEqual(["caller", [1, "timer"]]);
  });
});

describe("a crash", () => {
  test.each([
    ["import ctypes\nctypes.string_at(0)", "SIGSEGV"],
    ["import os\nos._exit(3)", "code 3"],
    ["import os\nos.closerange(3, 100)\nprint(1)", ""],
  ])("by %j is an observation, and hurts no other root", async (code, ending) => {
    const stranger = await resultOf("return lambda: 1");
    const { value, seen } = await play([`print("before")\n${code}`, "return n"], { n: 2 });
    expect(seen[0]).toMatch(new RegExp(`before.*Python crashed.*${ending}\\. ${LOST}`, "s"));
    expect([value, stranger()]).toEqual([2, 1]);
  });

  test("in a child is told to its parent too", async () => {
    const model = byDepth(["await invoke()", "return n"], ["import os\nos._exit(1)", "return 0"]);
    expect(await invoke({ n: 3 }, { model, repl: pythonRepl({ python: PYTHON, imports }) })).toBe(3);
    expect(observationsIn(model.requests.findLast(({ depth }) => depth === 1))[0]).toContain(LOST);
  });

  test("between two turns is told in the next", async () => {
    const [tell, told] = signalled();
    const kill = async ({ turn }) => turn === 1 && process.kill(await told, "SIGKILL") && (await ends(await told));
    const hooks = [{ name: "kill", queryEnter: async (event) => void (await kill(event)) }];
    const { seen } = await play(["import os\ntell(os.getpid())", "os", "return 0"], { tell }, { hooks });
    expect(seen[1]).toMatch(/SIGKILL. Variables were lost.*NameError/s);
  });

  test("in a function that the host calls throws there, and from then on", async () => {
    const { die, add } = await resultOf("import os\nreturn {'die': lambda: os._exit(1), 'add': lambda n: n + 1}");
    expect(die).toThrow("Python crashed");
    expect(() => add(1)).toThrow("Python crashed");
  });

  test("a resume loses the variables that a kill lost, even if the code now ends in time", async () => {
    const model = byDepth([
      "kept = 1",
      "sum(range(size()))",
      "print('kept' in globals())",
      "return 'kept' in globals()",
    ]);
    const run = (path, size) =>
      invoke(
        { size: () => size },
        { model, repl: pythonRepl({ python: PYTHON, timeoutMs: 200 }), hooks: [resume(path)] },
      );
    const path = newPath();
    expect([await run(path, 10 ** 15), await run(cutBefore(path, "query", -1), 1)]).toEqual([false, false]);
  });
});

describe("memory", () => {
  const GROW = "big = []\nwhile True: big.append(str(len(big)) * 20)";

  test("code that grows past the limit is stopped, and can free what it holds", async () => {
    const replies = ["kept = 1", GROW, "del big", "again = bytearray(50 * 2**20)\nreturn kept"];
    const { value, seen } = await play(replies, {}, { options: { memoryMb: 150 } });
    expect([value, seen[1]]).toEqual([1, expect.stringMatching(/MemoryLimitError.*limit of 150 MB/)]);
  });

  test("a recorded turn that passes the limit inside a step finishes it, and replays to the same values", async () => {
    const grow = lines(
      "import time",
      "big, done = [], 0",
      "while True:",
      "    big.append(b'x' * 30 * 2**20)",
      "    until = time.thread_time() + 0.1",
      "    any(map(until.__lt__, iter(time.thread_time, None)))",
      "    done += 1",
    );
    const [path, options] = [newPath(), { memoryMb: 100 }];
    const { value, seen } = await play([grow, "return [len(big), done]"], {}, { options, hooks: [record(path)] });
    expect([value[1], seen[0]]).toEqual([value[0], expect.stringContaining("MemoryLimitError")]);
    const repl = pythonRepl({ python: PYTHON, timeoutMs: 60_000, ...options });
    expect(await invoke({}, { repl, hooks: [replay(path)] })).toEqual(value);
  });

  test("a recorded step that goes on growing is interrupted before it costs the variables", async () => {
    // The host samples the size, so the growth pauses between the size for an interrupt and that for a kill.
    const grow = lines(
      "import mmap",
      "from itertools import chain, repeat",
      "shared, chunk = mmap.mmap(-1, 2**30), b'x' * 2**16",
      "buffer = chain(repeat(chunk, 220 * 16), repeat(b'', 1_000_000), repeat(chunk))",
    );
    const replies = [
      `kept = 1\n${grow}`,
      "import heapq\nsum(heapq.merge(map(shared.write, buffer), [2**20]))",
      "return kept",
    ];
    const { value, seen } = await play(
      replies,
      {},
      { options: { memoryMb: 100, imports }, hooks: [record(newPath())] },
    );
    expect([value, seen[1]]).toEqual([1, expect.stringContaining("MemoryLimitError")]);
  });

  test("the stacks of idle threads use up no memory, and leave no extra room when they end", async () => {
    const pool = lines(
      "import threading",
      "from concurrent.futures import ThreadPoolExecutor",
      "barrier = threading.Barrier(100, timeout=20)",
      "with ThreadPoolExecutor(100) as pool: count = len(list(pool.map(lambda _: barrier.wait(), range(100))))",
      "big = b'x' * 600 * 2**20",
    );
    const { value, seen } = await play([pool, "return count"], {}, { options: { memoryMb: 128 } });
    expect([value, seen[0]]).toEqual([100, expect.stringContaining("MemoryError")]);
  });

  test("memory that the kernel does not refuse is ended by a kill", async () => {
    const code = lines(
      "import mmap, signal",
      "signal.signal(signal.SIGINT, signal.SIG_IGN)",
      "shared = mmap.mmap(-1, 2**30)",
      "while True: shared.write(b'x' * 2**20)",
    );
    const { value, seen } = await play([code, "return n"], { n: 1 }, { options: { memoryMb: 100 } });
    expect([value, seen[0]]).toEqual([1, expect.stringMatching(/far past its memory limit.*MemoryLimitError/s)]);
  });

  test("totalMemoryMb counts what the root's other processes hold", async () => {
    const repl = (env) => pythonRepl({ python: PYTHON, env, memoryMb: 1000, totalMemoryMb: 250 });
    const model = byDepth("held = b'x' * 150 * 2**20\nreturn await invoke()", [GROW, "return len(big) * 200"]);
    const childBytes = await invoke({}, { model, repl: repl({}), byDepth: { 2: { repl: repl({ OTHER: "1" }) } } });
    expect(observationsIn(model.requests.at(-1))[0]).toContain("250 MB for all the agents");
    expect(childBytes).toBeLessThan(150 * 2 ** 20);
  });
});

describe("output and threads", () => {
  test("what C code, subprocesses and threads write arrives in order, and harms no message", async () => {
    const code = lines(
      "import ctypes, os, subprocess, sys, threading",
      "print('one')",
      "ctypes.CDLL(None).printf(b'two\\n')",
      "subprocess.run('echo three >&2; echo junk 2>/dev/null >&3', shell=True, stderr=sys.stderr, close_fds=False)",
      "os.write(1, b'\\xff\\n')",
      "thread = threading.Thread(target=print, args=['five'])",
      "thread.start(); thread.join()",
      "print(twice(3))",
    );
    const seen = await observe(code, { twice: (n) => 2 * n });
    expect(seen.replace(/^.*Bad file descriptor\n/m, "")).toBe(printed("one\ntwo\nthree\n\ufffd\nfive\n6"));
  });

  test("what a subprocess printed before the time limit is shown", async () => {
    const code = "import subprocess\nsubprocess.run('echo began; exec sleep 600', shell=True)";
    expect(await observe(code, {}, { options: { timeoutMs: 1000 } })).toMatch(/<output>\nbegan\n.*TimeLimitError/s);
  });

  test("an error of the host's that cannot be read leaves the channel in step", async () => {
    const fail = () => {
      throw Object.defineProperty(new Error(), "message", { get: () => fail() });
    };
    expect(await resultOf(["kept = 1\nfail()", "return twice(kept)"], { fail, twice: (n) => 2 * n })).toBe(2);
  });

  test("C code that holds the GIL can print more than a pipe holds", async () => {
    const code = "import ctypes\nctypes.PyDLL(None).puts(b'x' * 500_000)\nreturn len(__history__[0].output)";
    expect(await resultOf(code)).toBe(500_001);
  });

  test("threads use live values and host functions at once, and each gets its own answers", async () => {
    const rows = Array.from({ length: 300 }, (_, n) => ({ n }));
    const code = lines(
      "import sys",
      "from concurrent.futures import ThreadPoolExecutor",
      "sys.setswitchinterval(1e-5)",
      "def work(row):",
      "    print(row.n)",
      "    row.twice = call(lambda: 2 * row.n)",
      "    return row.twice",
      "with ThreadPoolExecutor(8) as pool: return list(pool.map(work, rows))",
    );
    const value = await resultOf(code, { rows, call: (fn) => fn() });
    expect([value, rows.map(({ twice }) => twice)]).toEqual([rows.map(({ n }) => 2 * n), value]);
  });

  test("a pool of forked processes runs the agent's function, also under a journal", async () => {
    const code = lines(
      "import multiprocessing",
      "def total(count): return sum(n for n in range(count))",
      "with multiprocessing.get_context('fork').Pool(2) as pool: return pool.map(total, [10, 10_000])",
    );
    expect(await resultOf(code, {}, { hooks: [resume(newPath())] })).toEqual([45, 49_995_000]);
  });

  test("calls of the host at the very end of Python's stack leave the channel in step", async () => {
    const code = lines(
      "def down(n):",
      "    try: down(n + 1)",
      "    except Exception: assert call(lambda: n) == n",
      "down(0)",
      "return call(lambda: 'in step')",
    );
    expect(await resultOf(code, { call: (fn) => fn() })).toBe("in step");
  });

  test("a thread that outlives its turn waits for the next, and a forked process is refused", async () => {
    const first = lines(
      "import os, threading, time",
      "def later():",
      "    while not os.path.exists(flag): time.sleep(0.01)",
      "    print(twice(1))",
      "thread = threading.Thread(target=later)",
      "thread.start()",
    );
    const second = lines(
      "thread.join()",
      "if os.fork() == 0:",
      "    try: twice(2)",
      "    except RuntimeError as error: print(error)",
      "else: os.wait()",
    );
    const flag = newPath();
    const wakeThread = () => writeFile(flag, "").then(() => sleep(200));
    const hooks = [{ name: "between", queryEnter: ({ turn }) => (turn === 1 ? wakeThread() : undefined) }];
    const { seen } = await play([first, second, "return 0"], { twice: (n) => 2 * n, flag }, { hooks });
    expect(seen[1]).toMatch(/^<output>\n2\n.*A forked process cannot use[^\n]*\n(\(.*\)\n)?<\/output>/s);
  });
});

describe("processes", () => {
  test("a root and its children share one, which ends with them, as does what it started", async () => {
    const parent = "import os, subprocess\nreturn os.getpid(), await invoke(), subprocess.Popen(['sleep', '600']).pid";
    const options = { repl: pythonRepl({ python: PYTHON, imports }), model: byDepth(parent, PID) };
    const [pid, childPid] = await invoke(
      {},
      { ...options, byDepth: { 2: { repl: pythonRepl({ python: PYTHON, imports }) } } },
    );
    expect(childPid).toBe(pid);
    await ends(pid);
  });

  test("those that only dropped functions keep do not pile up, and one whose function is held stays", async () => {
    const held = await resultOf("return lambda: 1");
    const pids = [];
    for (let count = 0; count < 20; count++)
      pids.push(await resultOf(`call(lambda: 1)\n${PID}`, { call: (fn) => fn() }));
    await ends(pids[0]);
    expect(held()).toBe(1);
  });

  const host = (code) => {
    const program = `
      import { invoke } from "jaz-ts";
      import { pythonRepl } from "jaz-ts/repl";
      import { scripted } from "jaz-ts/testing";
      const repl = pythonRepl({ python: ${JSON.stringify(PYTHON)}, imports: ["os"], timeoutMs: 600_000 });
      const model = scripted([${JSON.stringify(`import os\ntell(str(os.getpid()))\n${code}`)}]);
      globalThis.kept = await invoke({ tell: (pid) => console.log(pid) }, { repl, model });`;
    const child = spawn(process.execPath, ["--input-type=module", "-e", program], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    return { child, exited: once(child, "exit"), pid: once(child.stdout, "data").then(Number) };
  };

  test("an idle one keeps no host alive", async () => {
    const { exited, pid } = host("return lambda: 1");
    expect(await exited).toEqual([0, null]);
    await ends(await pid);
  });

  test("a busy one does not outlive a host that is killed", async () => {
    const { child, pid } = host("sum(range(10**15))");
    await pid;
    child.kill("SIGKILL");
    await ends(await pid);
  });
});
