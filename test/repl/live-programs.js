// Random programs that mix the agent's data with the host's, to be run in a REPL and in plain Node.
import { invoke } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { random } from "../support/random.js";

/** Both sides use these. `reach` finds some object, and `change` does something to it, whatever its kind. */
const HELPERS = `
  var isBytes = (value) => ArrayBuffer.isView(value);
  var inside = (object) =>
    object instanceof Map ? [...object].flat(1) : object instanceof Set ? [...object] : isBytes(object) ? [] : Object.values(object);
  var reach = (from, n) => {
    for (let steps = n % 4; steps > 0; steps--, n = (n * 7 + 3) % 1009) {
      const objects = inside(from).filter((member) => typeof member === "object" && member !== null);
      from = objects[n % objects.length] ?? from;
    }
    return from;
  };
  var change = (object, n, value) => {
    const key = ["a", "b", "c", "7", "2"][n % 5];
    if (object instanceof Date) [() => object.setUTCFullYear(1990 + (n % 50)), () => object.setTime(n)][n % 2]();
    else if (isBytes(object)) [() => (object[n % object.length] = n), () => object.fill(n, n % 3), () => object.reverse()][n % 3]();
    else if (object instanceof Set) [() => object.add(value), () => object.add(key), () => object.delete(key), () => object.delete(value)][n % 4]();
    else if (object instanceof Map) [() => object.set(key, value), () => object.set(value, n), () => object.delete(key), () => object.delete(value)][n % 4]();
    else if (!Array.isArray(object)) n % 3 ? (object[key] = value) : delete object[key];
    else {
      [() => object.push(value), () => object.push(value, -0), () => object.unshift(value), () => object.pop(), () => object.shift(),
       () => object.reverse(), () => object.splice(1, 1, value), () => (object[n % 4] = value), () => delete object[1]][n % 9]();
    }
  };
  var fresh = (n) => [() => [], () => ({}), () => [n, { a: [] }], () => ({ a: [n], b: new Date(n) }), () => new Map([["a", []]]),
    () => new Set(["b"]), () => new Date(n), () => new Uint8Array(9), () => new Float64Array(2), () => NaN, () => "s" + n, () => undefined][n % 12]();
  var show = (root) => {
    const numbers = new Map();
    const text = (value) => {
      if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
      if (numbers.has(value)) return "#" + numbers.get(value);
      numbers.set(value, numbers.size);
      if (value instanceof Date) return "D" + value.getTime();
      if (isBytes(value)) return "B" + value.join();
      if (value instanceof Map || value instanceof Set) return "<" + inside(value).map(text) + ">";
      return (Array.isArray(value) ? value.length : "") + "{" + Object.keys(value).map((key) => key + ":" + text(value[key])) + "}";
    };
    return text(root);
  };`;

const START = `${HELPERS} var own = [[], {}, new Map(), [{}]], seen = [];
  var any = (n) => (n % 2 ? reach(own[n % 4], n >> 2) : reach(state, n >> 1));`;

const STEPS = [
  (a, b, c) => `change(any(${a}), ${b}, any(${c}))`,
  (a, b, c) => `change(any(${a}), ${b}, any(${c}))`,
  (a, b, c) => `change(any(${a}), ${b}, fresh(${c}))`,
  (a, b, c) => `own[${a % 4}] = Object(fresh(${b % 9})); change(reach(state, ${c}), ${a}, own[${a % 4}])`,
  (a, b) => `own[${a % 4}] = any(${b})`,
  (a, b, c) => `host.change(${a}, ${b}, ${c})`,
  (a, b, c) => `await host.changeLater(${a}, ${b}, ${c})`,
  (a, b, c) =>
    `{ const done = host.changeOnCue(${a}, ${b}, ${c}); change(any(${c}), ${a}, fresh(${b})); host.cue(); await done }`,
  (a, b, c) => `host.changeArgument(any(${a}), ${b}, ${c})`,
  (a, b, c) => `await host.changeArgumentLater(any(${a}), ${b}, ${c})`,
  (a, b, c) => `host.around(() => change(any(${a}), ${b}, fresh(${c})), ${b})`,
  (a) => `host.keep(state, any(${a}))`,
  (a, b) => `seen.push(host.pick(any(${a}), ${b}) === reach(any(${a}), ${b}))`,
  (a, b) => `seen.push(any(${a}) === any(${b}), inside(any(${a})).includes(any(${b})))`,
  (a, b) => `seen.push(any(${a}).has?.(any(${b})), Array.isArray(any(${a})) && any(${a}).indexOf(any(${b})))`,
  (a) => `seen.push(host.show(any(${a})))`,
  () => "seen.push(host.shown)",
  () => "seen.push(show([state, own]))",
];

function world() {
  const { reach, change, fresh, show } = new Function(`${HELPERS} return { reach, change, fresh, show }`)();
  const rows = Array.from({ length: 3 }, (_, id) => ({ id, at: new Date(id), tags: [] }));
  const state = { rows, index: new Map([[rows[0].at, rows[0]]]), members: new Set(), pixels: new Uint8Array(40) };
  const log = [];
  const tick = () => new Promise((resolve) => setImmediate(resolve));
  const changeIn = (root, a, b) => change(reach(root, a), b, b % 2 ? fresh(a) : reach(root, b));
  const host = {
    change: (a, b, c) => changeIn(reach(state, c), a, b),
    changeLater: (a, b, c) => tick().then(() => host.change(a, b, c)),
    changeOnCue: (...values) => new Promise((resolve) => (host.cue = resolve)).then(() => host.change(...values)),
    // It does not store its argument in the host's data, since that would store a copy.
    changeArgument: (object, a, b) => change(reach(object, a), b, fresh(a)),
    changeArgumentLater: (...values) => tick().then(() => host.changeArgument(...values)),
    around(callback, n) {
      changeIn(state, n, n + 1);
      callback();
      log.push(show(state));
    },
    keep: (holder, object) => void Object.assign(holder, { kept: object }),
    pick: reach,
    show,
    get shown() {
      return show(state);
    },
  };
  return { state, host, log, show };
}

/** What the program and the host saw along the way, and the host's data at the end: in the REPL, and in Node. */
export async function inReplAndNode(seed, repl) {
  const draw = random(seed);
  const step = () => `${STEPS[draw(STEPS.length)](draw(1000), draw(1000), draw(1000))};`;
  const turns = Array.from({ length: 3 }, () => `${Array.from({ length: 14 }, step).join("\n")}\nvoid 0;`);
  const ending = "return [...seen, show([state, own])]";

  async function outcome(run) {
    const { state, host, log, show } = world();
    const seen = await run(state, host);
    return { seen, log, state: show(state) };
  }
  const AsyncFunction = (async () => {}).constructor;
  const model = scripted([START, ...turns, ending]);
  return [
    await outcome((state, host) => invoke({ state, host }, { model, repl })),
    await outcome(new AsyncFunction("state", "host", [START, ...turns, ending].join("\n"))),
    { turns, told: model.requests.at(-1).messages.slice(2) },
  ];
}
