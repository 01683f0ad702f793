// Variables that one Python saves and another restores. Cells check themselves with `assert`.
import { readFileSync } from "node:fs";
import { readonly } from "jaz-ts";
import { pythonRepl } from "jaz-ts/repl";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { PYTHON, PYTHONS } from "../support/python.js";

const ENGINES = [undefined, ...PYTHONS];
const MAX_BYTES = 2 ** 24;
const py = (parts, ...values) => String.raw(parts, ...values).replace(/^\n/, "");
const nameOf = (python) => (python ? `CPython ${PYTHONS.indexOf(python) + 1}` : "Pyodide");
const reasons = ({ lost }) => Object.fromEntries(lost.map(({ name, reason }) => [name, reason]));

/** As an invoke's own: all that is inside the data that was added. */
function readonlyData() {
  const objects = new Set();
  const add = (data) => {
    if (Object(data) === data && !objects.has(data) && objects.add(data)) Object.values(data).forEach(add);
  };
  return { isEmpty: false, add, has: (object) => objects.has(object), prepare: () => true };
}

/** A session on one engine, whose turns are numbered from `firstTurn`. */
function open(python, variables = {}, { firstTurn = 0, ...options } = {}) {
  let turn = firstTurn;
  const printed = [];
  const caller = {
    readonlyData: readonlyData(),
    busy: false,
    print: (text) => void printed.push(text),
    run: (code) => code(),
    onCancel: () => () => {},
  };
  const session = pythonRepl({ python, timeoutMs: 60_000, ...options }).open({
    variables,
    currentCaller: () => caller,
  });
  onTestFinished(() => session.close());
  const exec = (code, chance) => session.exec(code, turn++, { ...caller, chance });
  return {
    session,
    caller,
    exec,
    output: () => printed.join(""),
    async run(code, chance) {
      const { error, trace, value } = await exec(code, chance);
      if (error) throw new Error(`${nameOf(python)}: ${error.name}: ${error.message}\n${trace}`);
      return value;
    },
    save: (request) => session.save({ byValue: [], maxBytes: MAX_BYTES, ...request }, caller),
    restore: ({ data, names }) => session.restore(data, names, caller),
  };
}

async function restored(python, saved, variables, options) {
  const repl = open(python, variables, { firstTurn: 100, ...options });
  expect(reasons(await repl.restore(saved))).toEqual({});
  return repl;
}

async function savedAfter(python, code, variables, request) {
  const repl = open(python, variables);
  await repl.run(code);
  return repl.save(request);
}

const chanceOf = (seed, stop) => ({ seed, now: () => 0, wait: () => (deliver) => deliver(), stop });

/** For each hazard: the cells that make the variables, and last a cell that checks them. */
const SURVIVING = {
  "data keeps its types and exact values": [
    py`
import re, itertools, uuid
from collections import Counter, OrderedDict, defaultdict, deque
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
def make():
    return [1.0, -0.0, float("inf"), 2**80, "\ud83d\ude00é", b"\0", bytearray(b"a"), 1j, range(3), {1}, frozenset("a"), (),
        Counter("aab"), OrderedDict(a=1), deque([1], 3), datetime(2024, 1, 2, tzinfo=UTC), date(2024, 1, 2), timedelta(1),
        Decimal("1.10"), Fraction(1, 3), re.compile("a+", re.I), uuid.UUID(int=5), {(1, 2): None}, ..., type(None), re.M]
data, whole, halves, nothing = make(), 1.0, "\ud83d\ude00", None
groups = defaultdict(lambda: [0], a=[1])
ids = itertools.count(5, 2)
next(ids)`,
    py`
assert repr(data) == repr(make()) and type(whole) is float and len(halves) == 2 and nothing is None
assert groups["new"] == [0] and groups["a"] == [1] and next(ids) == 7`,
  ],
  "objects that variables share stay shared, cycles included": [
    py`
inner = [1]
a, b = {"x": inner, "hidden": {2}}, [inner]
c = (a["hidden"], b)
alias = a
left, right = [], []
left.append(right); right.append(left)
marker = object()
marked = {marker: 1}
import asyncio, types
markers, frozen = marked.keys(), types.MappingProxyType(marked)
gate = asyncio.Semaphore(1)
async def enter():
    async with gate: await asyncio.sleep(0)
await asyncio.gather(enter(), enter())`,
    py`
assert a["x"] is inner is b[0] and c[0] is a["hidden"] and c[1] is b and alias is a
assert left[0] is right and right[0] is left and marked[marker] == 1
marked["new"] = 2
assert list(markers) == [marker, "new"] and frozen["new"] == 2
await asyncio.gather(enter(), enter())`,
  ],
  "functions see the new globals, and keep their defaults, closures and attributes": [
    py`
import functools, inspect
rate = 2
def scale(x: int, by=[rate], *, plus=rate) -> "float":
    """Scales."""
    return x * rate + by[0] + plus
scale.calls = 3
def even(n): return n == 0 or odd(n - 1)
def odd(n): return n != 0 and even(n - 1)
def counter():
    n = 0
    def up():
        nonlocal n
        n += 1
        return n
    def down_to(k): return down_to(k - 1) if k > n else k
    return up, down_to
up, down_to = counter()
up()
async def later(x): return x
def numbers(): yield 1
if rate:
    def text():
        return """a
  b"""
rate = 10`,
    py`
assert scale(1) == 14 and scale.calls == 3 and scale.__doc__ == "Scales." and even(10)
assert str(inspect.signature(scale)) == "(x: int, by=[2], *, plus=2) -> 'float'"
assert up() == 2 and down_to(9) == 2 and counter()[0]() == 1
assert await later(1) == 1 and list(numbers()) == [1] and text() == "a\n  b"`,
  ],
  "lambdas on one line are told apart": [
    py`
    é = "é"; one, two, none, nested = lambda: 1, lambda: 2, lambda: None, lambda x: lambda y=(lambda: 5): x + y()
    inner = nested(1)
    adders = [lambda x, n=n: x + n for n in range(2)]
    late = [lambda: n for n in range(2)]
    long = (lambda x:  # a comment
        x + 1)
    twice = lambda: lambda: 3
    once = twice()`,
    py`
assert (one(), two(), none(), nested(2)(), inner(), twice()(), once()) == (1, 2, None, 7, 6, 3, 3)
assert [f(1) for f in adders] == [1, 2] and late[0]() == 1 and long(1) == 2`,
  ],
  "decorators do not run again": [
    py`
import contextlib, functools
seen = []
def logged(f):
    seen.append(f.__name__)
    @functools.wraps(f)
    def wrapper(*args): return ("logged", f(*args))
    return wrapper
@logged
def f(x): return x
@functools.lru_cache(maxsize=7)
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
@contextlib.contextmanager
def managed(): yield 4
half = functools.partial(f, 5)`,
    py`
assert seen == ["f"] and f(1) == ("logged", 1) and f.__name__ == "f" and half() == ("logged", 5)
assert fib(40) == 102334155 and fib.cache_info().maxsize == 7
with managed() as four: assert four == 4`,
  ],
  "classes keep inheritance, descriptors, private names and later changes": [
    py`
import abc, functools
LIMIT = 1
class Shape(abc.ABC):
    """A shape."""
    limit = LIMIT
    made = []
    def __init__(self, side):
        self.__side = side
        Shape.made.append(self)
    @property
    def side(self): return self.__side
    @side.setter
    def side(self, value): self.__side = value
    @abc.abstractmethod
    def area(self): ...
    def getter(self): return lambda: self.__side
    class Unit: name = "m"
@functools.total_ordering
class Square(Shape):
    def __init__(self, side): super().__init__(side)
    def area(self): return self.side ** 2
    @classmethod
    def unit(cls): return cls(1)
    @staticmethod
    def sides(): return 4
    @functools.cached_property
    def big(self): return self.side > 2
    def __eq__(self, other): return self.side == other.side
    def __lt__(self, other): return self.side < other.side
class Slotted:
    __slots__ = ("a", "__b")
    def __init__(self): self.a, self.__b = 1, 2
    def b(self): return self.__b
square, slotted = Square(3), Slotted()
area, get = square.area, square.getter()
Shape.limit = 5
Square.added = lambda self: "added"
del LIMIT`,
    py`
assert Shape.made == [square] and Shape.made[0] is square and Square.limit == 5 and square.added() == "added"
assert area() == 9 and area.__self__ is square and get() == 3 and square.big and square.sides() == 4
assert Square.unit() <= square and Square.__hash__ is None and Shape.__doc__ == "A shape."
assert Shape.Unit.__qualname__ == "Shape.Unit" and Shape.__abstractmethods__ == {"area"}
assert (slotted.a, slotted.b()) == (1, 2) and not hasattr(slotted, "__dict__") and "__slotnames__" not in vars(Slotted)
square.side = 4
assert get() == 4`,
  ],
  "an instance of a class that was redefined keeps the old one": [
    "class A:\n    def v(self): return 1\nclass B(A): pass\nold = A()",
    "class A:\n    def v(self): return 2\nnew = A()",
    "assert (old.v(), new.v(), B().v()) == (1, 2, 1) and not isinstance(old, A) and isinstance(B(), type(old))",
  ],
  "class bodies, metaclasses and subclass hooks do not run again": [
    py`
log = []
class Meta(type):
    def __new__(meta, *args):
        log.append("meta")
        return super().__new__(meta, *args)
class Plugin(metaclass=Meta):
    log.append("body")
    known = []
    def __init_subclass__(cls): cls.known.append(cls)
class First(Plugin): pass
def local():
    class Local(Plugin): pass
    return Local()
thing = local()`,
    py`
assert log == ["body", "meta", "meta", "meta"] and Plugin.known == [First, type(thing)] == Plugin.__subclasses__()
class Second(Plugin): pass
assert Plugin.known[-1] is Second and type(First) is Meta`,
  ],
  dataclasses: [
    py`
from dataclasses import KW_ONLY, InitVar, asdict, dataclass, field, fields, make_dataclass, replace
from typing import ClassVar, Optional
@dataclass(order=True)
class Item:
    name: str
    tags: list[str] = field(default_factory=lambda: ["new"], metadata={"unit": "x"})
    count: ClassVar[int] = 0
    boost: InitVar[int] = 0
    _: KW_ONLY
    parent: Optional["Item"] = field(default=None, repr=False)
    def __post_init__(self, boost): Item.count += 1 + boost
@dataclass
class Priced(Item):
    price: float | None = 0.5
    def __repr__(self): return "priced"
@dataclass(frozen=True, slots=True)
class Point:
    x: int
    y: int = 2
    z: int = field(default=3, init=False)
Made = make_dataclass("Made", ["a"])
item, points, made = Priced("a"), {Point(1)}, Made(1)`,
    py`
assert Item.count == 1 and item == Priced("a") and repr(item) == "priced" and Item("a") < Item("b", boost=5)
assert Item.count == 9 and repr(Item("c")) == "Item(name='c', tags=['new'])" and made == Made(1)
assert asdict(item) == {"name": "a", "tags": ["new"], "parent": None, "price": 0.5} and fields(Item)[1].metadata["unit"] == "x"
assert Point(1) in points and Point(1).z == 3 and replace(item, price=2).price == 2 and fields(Item)[2].kw_only
try: Point(1).x = 2
except AttributeError: pass
else: assert False`,
  ],
  enums: [
    py`
from enum import Enum, Flag, IntEnum, StrEnum, auto
class Color(Enum):
    RED = auto()
    BLUE = auto()
    CRIMSON = 1
    def __str__(self): return self.name.lower()
    @classmethod
    def _missing_(cls, value): return cls.RED
class Coin(int, Enum):
    def __new__(cls, cents, label):
        coin = int.__new__(cls, cents)
        coin._value_, coin.label = label, label.upper()
        return coin
    DIME = 10, "dime"
class Planet(Enum):
    EARTH = 5, 6
    def __init__(self, mass, radius): self.mass = mass
class Right(Flag):
    READ = auto()
    WRITE = auto()
class Word(StrEnum):
    YES = auto()
Level = IntEnum("Level", "LOW HIGH")
by_color, both = {Color.BLUE: Level.HIGH}, Right.READ | Right.WRITE`,
    py`
assert by_color[Color.BLUE] is Level.HIGH == 2 and Color.CRIMSON is Color.RED is Color(9) and len(Color) == 2
assert str(Color.BLUE) == "blue" and Coin("dime") + 1 == 11 and Coin.DIME.label == "DIME" and Planet((5, 6)).mass == 5
assert both is Right(3) and ~Right.READ is Right.WRITE and f"{Word.YES}" == "yes" and repr(Level.LOW) == "<Level.LOW: 1>"`,
  ],
  "named tuples and the types of typing": [
    py`
from collections import namedtuple
from typing import Generic, Literal, NamedTuple, NewType, NotRequired, Protocol, TypedDict, TypeVar
from typing import get_type_hints, runtime_checkable
Pair = namedtuple("Pair", "a b", defaults=[2])
class Row(NamedTuple):
    n: int
    unit: str = "m"
    def __repr__(self): return f"{self.n}{self.unit}"
class Wide(Pair):
    def __new__(cls, a): return super().__new__(cls, a, a)
class Movie(TypedDict):
    title: str
    year: NotRequired[int]
T, Id = TypeVar("T", bound=int), NewType("Id", int)
class Box(Generic[T]):
    def get(self, default: T) -> T: return default
@runtime_checkable
class Getter(Protocol):
    def get(self, default): ...
rows, kind = [Pair(1), Row(3), Wide(4)], dict[str, Literal["a"] | None]`,
    py`
assert repr(rows) == "[Pair(a=1, b=2), 3m, Wide(a=4, b=4)]" and rows[1]._replace(n=4) == Row(4) and Pair(0).b == 2
class Film(Movie):
    rating: float
assert Film.__required_keys__ == {"title", "rating"} and list(get_type_hints(Film)) == ["title", "year", "rating"]
assert Box[int]().get(Id(1)) == 1 and Box.__parameters__ == (T,) and kind == dict[str, Literal["a"] | None]
assert isinstance(Box(), Getter) and not isinstance(1, Getter)`,
  ],
  "instances whose constructors and hooks plain pickle would trip over": [
    py`
from collections import Counter, defaultdict
class Refused(ValueError):
    def __init__(self, code, why):
        super().__init__(f"{code}: {why}")
        self.code = code
class Wrapper:
    def __init__(self, inner): self.inner = inner
    def __getattr__(self, name): return getattr(self.inner, name)
class Doubling(dict):
    def __setitem__(self, key, value): super().__setitem__(key, value * 2)
class Tally(defaultdict):
    def __init__(self, label):
        super().__init__(int)
        self.label = label
class Stack(list):
    def append(self, item): super().append([item])
class Key:
    def __init__(self, n): self.n = n
    def __hash__(self): return digest(self.n)
    def __eq__(self, other): return self.n == other.n
class Lazy:
    def __init__(self): self.items = (n for n in [1])
    def __getstate__(self): return {"fresh": True}
keys = None
def digest(n): return n
error, missing = Refused(4, "no"), FileNotFoundError(2, "gone", "a.txt")
error.__cause__ = missing
wrapper, doubling, tally, stack, keys, lazy = Wrapper([1]), Doubling(), Tally("t"), Stack(), {Key(1)}, Lazy()
doubling["a"] = 1; tally["a"] += 1; stack.append(1)
Stack.only = stack
del Stack`,
    py`
assert (str(error), error.code, error.__cause__.filename) == ("4: no", 4, "a.txt") and error.__cause__ is missing
assert wrapper.count(1) == 1 and doubling == {"a": 2} and stack == [[1]] and Key(1) in keys and lazy.fresh
assert (tally.label, tally["a"], tally["b"]) == ("t", 1, 0)`,
  ],
  "annotations that were postponed stay so": [
    py`
from __future__ import annotations
from dataclasses import dataclass
from typing import ClassVar
@dataclass
class Tree:
    kind: ClassVar[str] = "tree"
    parent: Tree | None = None
def outer():
    def inner(x: Unknown): pass
    return inner
tree = Tree(Tree())`,
    py`
assert tree == Tree(Tree()) and Tree.kind == "tree" and outer().__annotations__ == {"x": "Unknown"}`,
  ],
  "modules, their submodules and what was imported from them": [
    py`
import json as j, urllib.parse, xml.etree.ElementTree, time
from hashlib import sha256
from colorsys import *
from time import sleep
pause, opener, upper, join = time.sleep, open, str.upper, ",".join`,
    py`
assert j.dumps(1) == "1" and urllib.parse.quote(" ") == "%20" and xml.etree.ElementTree.fromstring("<a/>").tag == "a"
assert sha256(b"").hexdigest()[:4] == "e3b0" and rgb_to_hsv(0, 0, 0)[0] == 0 and sleep is pause is time.sleep and opener is open
assert join(map(upper, "ab")) == "A,B"`,
  ],
};

describe.each(ENGINES.map((python, at) => [nameOf(python), python, at]))("saved on %s", (_, python, at) => {
  const next = ENGINES[(at + 1) % ENGINES.length];
  const last = ENGINES[(at + 2) % ENGINES.length];

  test.each(Object.entries(SURVIVING))("through two generations: %s", async (_, cells) => {
    for (const chance of [undefined, chanceOf("counted")]) {
      const first = open(python);
      for (const cell of cells.slice(0, -1)) await first.run(cell, chance);
      const saved = await first.save();
      expect(reasons(saved)).toEqual({});
      const second = await restored(next, saved);
      const again = await second.save();
      expect(again.names).toEqual(expect.arrayContaining(saved.names));
      await second.run(cells.at(-1), chance);
      await (await restored(last, again)).run(cells.at(-1), chance);
    }
  });

  test("a closure that a restored function makes can be saved in turn", async () => {
    const code = "class A:\n    __n = 5\n    def make(self, k):\n        return (lambda: k), (lambda: self.__n + k)";
    const second = await restored(next, await savedAfter(python, code));
    await second.run("first, second = A().make(2)\ndel A");
    expect(await (await restored(last, await second.save())).run("return first(), second()")).toEqual([2, 7]);
  });

  test("a chain of instances may be longer than the stack is deep", async () => {
    const code = py`
class Node:
    def __init__(self, n, tail): self.n, self.tail = n, tail
class Bag(list): pass
head = end = Node(0, Bag([1]))
Bag.only = end.tail
for n in range(1, 5000): head = Node(n, head)
whole = head
del Bag, end, head`;
    const repl = await restored(next, await savedAfter(python, code));
    const walk = "total, at = 0, whole\nwhile at.n: total, at = total + at.n, at.tail\nreturn total, at.tail";
    expect(await repl.run(walk)).toEqual([(4999 * 5000) / 2, [1]]);
  });

  test("a turn number that is used twice does not give a function the other's source", async () => {
    const repl = open(python);
    await repl.session.exec("a = lambda: 1", 0, repl.caller);
    await repl.session.exec("b = lambda: 2", 0, repl.caller);
    expect(await (await restored(next, await repl.save())).run("return a(), b()")).toEqual([1, 2]);
  });

  test("a traceback shows the lines of restored functions, and no other line of their cell is stored", async () => {
    const saved = await savedAfter(python, "len('unrelated')\ndef f(x):\n    return g(x)\n\ng = lambda x: 1 / x");
    const { trace } = await (await restored(next, saved)).exec("f(0)");
    expect(trace.split("\n")).toEqual([
      "  at line 5 of turn 0: g = lambda x: 1 / x",
      "  at line 3 of turn 0: return g(x)",
      "  at line 1: f(0)",
    ]);
    const pickles = JSON.parse(saved.data).nodes.filter((node) => node?.[0] === "pickle");
    const stored = pickles.map((node) => atob(node[2])).join();
    expect([stored.includes("return g(x)"), stored.includes("unrelated")]).toEqual([true, false]);
  });

  test("what cannot be saved is named with its reason, and costs no other variable", async () => {
    const code = py`
import asyncio
shared = [1]
numbers = (n for n in shared)
holder = {"shared": shared, "numbers": numbers}
async def work(): pass
task = asyncio.ensure_future(work())
await task
cursor, promise = db.open(), db.later()
evaluated = eval("lambda: 1")
class Broken:
    def __reduce__(self): raise SystemExit
broken = Broken()
class Calling:
    def __getstate__(self): return db.open()
calling = Calling()
deep = []
for n in range(200_000): deep = [deep]`;
    class Cursor {}
    const db = { open: vi.fn(() => new Cursor()), later: async () => 1 };
    const saved = await savedAfter(python, code, { db });
    expect(reasons(saved)).toEqual({
      numbers: "it holds a generator",
      holder: "it holds a generator",
      task: "it holds a task or a future",
      cursor: "it holds an instance of Cursor",
      promise: "it holds a promise",
      evaluated: "it holds a function whose source is not known",
      broken: expect.stringContaining("SystemExit"),
      calling: "it holds an instance of Calling",
      deep: "it is nested too deeply",
    });
    expect(db.open).toHaveBeenCalledTimes(1);
    expect(await (await restored(next, saved, { db })).run("return shared, 'holder' in globals()")).toEqual([
      [1],
      false,
    ]);
  });

  test("a huge variable is given up on early, and takes no room from small ones", async () => {
    const code = py`
class Counted:
    read = 0
    def __getstate__(self):
        Counted.read += 1
        return {"text": str(id(self)) * 100}
small = [1]
huge = [small, *[Counted() for n in range(20_000)]]
first, second = "a" * 50_000, "b" * 60_000`;
    const repl = open(python);
    await repl.run(code);
    const saved = await repl.save({ maxBytes: 100_000 });
    const tooLarge = expect.stringContaining("does not fit");
    expect(reasons(saved)).toEqual({ huge: tooLarge, second: tooLarge });
    expect(saved.names).toEqual(expect.arrayContaining(["small", "first"]));
    expect(await repl.run("return Counted.read")).toBeLessThan(1000);
  });

  test("aliases of inputs and of their methods are bound to the new ones", async () => {
    class Database {
      constructor(name) {
        this.name = name;
      }
      query() {
        return this.name;
      }
    }
    const inputs = (name) => ({
      db: new Database(name),
      invoke: async ({ task }) => `${name} ${task}`,
      rows: [name],
      n: 1,
    });
    const code = "d, ask, query = db, invoke, db.query\nheld = {'rows': rows}\nclass A:\n    name = db.query()";
    const saved = await savedAfter(python, code, inputs("old"));
    expect({ ...saved, names: saved.names.toSorted() }).toMatchObject({
      names: ["A", "ask", "d", "held", "query"],
      lost: [],
      replaced: [],
    });
    const repl = await restored(next, saved, inputs("new"));
    expect(await repl.run("return d is db, query(), await ask(task='t'), held['rows'] is rows, A.name")).toEqual([
      true,
      "new",
      "new t",
      true,
      "old",
    ]);
    const without = open(next);
    expect(reasons(await without.restore(saved))).toEqual({
      d: "db is no longer an input",
      query: "db is no longer an input",
      ask: "invoke is no longer an input",
      held: "rows is no longer an input",
    });
    expect(await without.run("return [name for name in globals() if name[0] != '_']")).toEqual(["A"]);
  });

  test("an input is saved only if it was rebound or is asked for by value", async () => {
    const inputs = { rows: [1, 2], text: "old", note: { n: 1 }, kept: "secret" };
    const repl = open(python, inputs);
    await repl.run("rows = rows[:1]\ntext = 'new'");
    repl.session.set("late", [3]);
    const saved = await repl.save({ byValue: ["note", "late"] });
    expect({ ...saved, names: saved.names.toSorted() }).toMatchObject({
      names: ["late", "note", "rows", "text"],
      replaced: ["rows", "text"],
    });
    const second = await restored(next, saved, { rows: [9], text: "old" });
    expect(await second.run("return rows, text, note, late")).toEqual([[1], "new", { n: 1 }, [3]]);
    expect((await second.save()).replaced).toEqual(["rows", "text"]);
  });

  test("the host's data, errors and big integers, and data that was stored in an input, come back", async () => {
    const fail = () => {
      throw new RangeError("too far");
    };
    const inputs = () => ({ find: () => [{ id: 2n }], fail, state: {} });
    const code = py`
found = find()
row, big = found[0], found[0]["id"]
state["log"] = log = [1]
try: fail()
except ValueError as caught: error = caught`;
    const repl = await restored(next, await savedAfter(python, code, inputs()), inputs());
    const check = "return row is found[0], big + 1, type(log) is list, log, isinstance(error, ValueError), str(error)";
    expect(await repl.run(check)).toEqual([true, 3n, true, [1], true, "too far"]);
  });

  test("a copy of a row of an input cannot be written to as if it were the row", async () => {
    for (const wrap of [(rows) => rows, readonly]) {
      const inputs = { rows: wrap([{ n: 1 }]) };
      const saved = await savedAfter(python, "picked, everything = [rows[0]], rows", inputs);
      const repl = open(next, inputs);
      expect((await repl.restore(saved)).readonly).toEqual(["picked"]);
      expect(await repl.run("return picked[0]['n'], everything is rows")).toEqual([1, true]);
      expect((await repl.exec("picked[0]['n'] = 2")).error?.name).toBe("TypeError");
    }
  });

  test("a module that the new policy denies loses only what holds it", async () => {
    const saved = await savedAfter(python, "import json\nfrom json import loads\nshared = [1]\nboth = [shared, json]");
    const repl = open(next, {}, { imports: ["!json"] });
    const denied = expect.stringContaining('Importing "json"');
    expect(reasons(await repl.restore(saved))).toEqual({ json: denied, loads: denied, both: denied });
    expect(await repl.run("return shared, 'both' in globals()")).toEqual([[1], false]);
  });

  test("random numbers go on as if nothing had been saved or restored", async () => {
    const draw = "return random.random(), choice(range(10**6))";
    const code = "import random\nfrom random import choice\nrandom.random()";
    const [unsaved, first] = [open(python), open(python)];
    for (const repl of [unsaved, first]) await repl.run(code, chanceOf("seed"));
    const second = await restored(next, await first.save());
    const expected = await unsaved.run(draw);
    expect([await first.run(draw), await second.run(draw, chanceOf("another"))]).toEqual([expected, expected]);
  });

  test("a restored function counts the steps that it did before", async () => {
    const first = open(python);
    await first.run("seen = []\ndef walk():\n    while True: seen.append((lambda: 1)())", chanceOf("a"));
    const second = await restored(next, await first.save());
    const stop = { steps: 101, output: "", error: new Error("stopped"), signal: new AbortController().signal };
    for (const repl of [first, second]) {
      await repl.exec("walk()", chanceOf("b", stop));
      expect(await repl.run("return len(seen)")).toBe(50);
    }
  });

  test("slow and talkative pickling hooks meet no time limit and print nothing", async () => {
    const code = py`
import time, warnings
class Slow:
    def __getstate__(self):
        print("saving", end="")
        warnings.warn("saving")
        time.sleep(1.3)
        return 1
    def __setstate__(self, state): self.__getstate__()
slow = Slow()`;
    const first = open(python, {}, { timeoutMs: 500 });
    await first.run(code);
    const second = await restored(next, await first.save(), {}, { timeoutMs: 500 });
    for (const repl of [first, second]) {
      await repl.run("print(type(slow).__name__)");
      expect(repl.output()).toBe("Slow\n");
    }
  });

  test("before any cell there are only the inputs that are asked for by value", async () => {
    const saved = await open(python, { db: {}, note: "kept" }).save({ byValue: ["note"] });
    expect(saved.names).toEqual(["note"]);
    expect(await (await restored(next, saved)).run("return note")).toBe("kept");
  });

  test("saving does not keep an iterator of the host's from being closed", async () => {
    const onClosed = vi.fn();
    function* rows() {
      try {
        yield* [1, 2];
      } finally {
        onClosed();
      }
    }
    const repl = open(python, { rows });
    await repl.run("cursor = rows()\nfor row in cursor: break");
    expect(Object.keys(reasons(await repl.save()))).toEqual(["cursor"]);
    await repl.run("del cursor");
    expect(onClosed).toHaveBeenCalledOnce();
  });

  test("a closed session refuses to save, where an empty save would replace a good one", async () => {
    const repl = open(python);
    await repl.run("a = 1");
    repl.session.close();
    await expect(repl.save()).rejects.toThrow("closed");
  });

  test("variables that an earlier release saved", async () => {
    const fixture = new URL("../conversation/fixtures/python-variables-1.json", import.meta.url);
    const { cases, inputs } = JSON.parse(readFileSync(fixture, "utf8"));
    for (const { saved, check } of cases) await (await restored(python, saved)).run(check);
    const db = new Map([["a", 1]]);
    await (await restored(python, inputs.saved, { db, api: { find: () => 2 }, invoke() {} })).run(inputs.check);
  });
});

describe("in a process", () => {
  test("after a crash a save fails instead of being empty, and the next turn still says so", async () => {
    const repl = open(PYTHON, {}, { imports: ["os"] });
    await repl.run("import os\nclass Fatal:\n    def __reduce__(self): os._exit(1)\nfatal = Fatal()");
    for (const _ of [1, 2]) await expect(repl.save()).rejects.toThrow("Variables were lost");
    await repl.run("pass");
    expect(repl.output()).toContain("Variables were lost");
  });

  test("locks and open files are lost", async () => {
    const repl = open(PYTHON, {}, { imports: ["tempfile"] });
    await repl.run("import tempfile, threading\nlock, file = threading.Lock(), tempfile.TemporaryFile()");
    expect(reasons(await repl.save())).toEqual({ lock: "it holds an instance of lock", file: "it holds a file" });
  });
});

describe.skipIf(!process.env.TEST_PYTHON)("numpy and pandas", () => {
  const TABLES = py`
import numpy as np, pandas as pd
grid = np.arange(6.0).reshape(2, 3)
frame = pd.DataFrame({"n": [3, 1, 2], "s": list("abc"), "kind": pd.Categorical(list("abc")),
    "at": pd.to_datetime(["2024-01-01"] * 3, utc=True)})
filtered, years = frame[frame.n != 1].sort_values("n")[["n"]], pd.DataFrame({"n": {2020: 1}})
draw, root = np.random.rand, np.sqrt
shallow, config = frame.copy(deep=False), {"a": 1}
report = [config, frame]
for row in frame.itertuples(): pass`;

  test.each(PYTHONS)("frames keep their values and their row numbers, and do not change each other", async (python) => {
    const first = open(python);
    await first.run(TABLES);
    const saved = await first.save();
    expect(saved.lost).toEqual([]);
    const second = await restored(PYTHONS.at(PYTHONS.indexOf(python) - 1), saved);
    const code = py`
grid[0, 0] = 9
shallow.loc[0, ["n", "s", "kind"]] = 7, "z", "b"
return grid, filtered, years, frame.n, frame.s, frame.kind, report[1] is frame, row.s, str(frame["at"].dt.tz), np.random.rand(), draw(), root(4)`;
    const expected = await first.run(code);
    expect(expected.slice(1, 4)).toEqual([[{ n: 2 }, { n: 3 }], [{ index: 2020, n: 1 }], [3, 1, 2]]);
    expect(await second.run(code)).toEqual(expected);
  });

  test("where they are missing, only the variables that hold them are lost", async () => {
    const repl = open(undefined);
    const { lost } = await repl.restore(await savedAfter(PYTHON, TABLES));
    expect(lost.map(({ name }) => name)).toEqual(expect.arrayContaining(["np", "grid", "frame", "report"]));
    expect(await repl.run("return config")).toEqual({ a: 1 });
  });

  test("an array that is too large is not copied", async () => {
    const saved = await savedAfter(PYTHON, "import numpy as np\nhuge = np.broadcast_to(1.0, (10**6, 10**6))");
    expect(reasons(saved)).toEqual({ huge: expect.stringContaining("does not fit") });
  });
});
