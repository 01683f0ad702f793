// The host's dates. Each is a real date here, and its setters write to the host's.
import { defineBuiltIns } from "./built-in-methods.js";
import { request } from "./channel.js";
import { countRows, imported } from "./import-table.js";
import { beforeWrite } from "./readonly.js";

const { getTime, setTime } = Date.prototype;

/** Constructs a plain date, to which a subclass adds a private field. That is far cheaper than a WeakMap. */
class PlainDate {
  constructor(time: number) {
    // biome-ignore lint/correctness/noConstructorReturn: see above
    return new Date(time);
  }
}

class HostDate extends PlainDate {
  readonly #id: number;

  constructor(id: number, time: number) {
    super(time);
    this.#id = id;
  }

  static idOf(value: object): number | undefined {
    return #id in value ? (value as HostDate).#id : undefined;
  }
}

export const dateIdOf = HostDate.idOf;

export function refreshDate(id: number, time: number): void {
  if (imported[id] instanceof Date) setTime.call(imported[id], time);
}

export function hostDate(id: number, time: number): unknown {
  if (imported[id] === undefined) imported[id] = new HostDate(id, time);
  else setTime.call(imported[id], time);
  return imported[id];
}

export function hostDates(ids: ArrayLike<number>, times: ArrayLike<number>): unknown[] {
  const dates = [];
  for (let at = 0; at < ids.length; at++) dates[at] = hostDate(ids[at] as number, times[at] as number);
  countRows(ids.length, 0, true);
  return dates;
}

export function forwardDateSetters(): void {
  for (const name of Object.getOwnPropertyNames(Date.prototype).filter((name) => name.startsWith("set"))) {
    const native = Reflect.get(Date.prototype, name) as (...args: unknown[]) => number;
    const { [name]: setter } = {
      [name](this: Date, ...args: unknown[]) {
        const id = Object(this) === this ? dateIdOf(this) : undefined;
        if (id === undefined) return Reflect.apply(native, this, args);
        const time = Reflect.apply(native, new Date(getTime.call(this)), args);
        beforeWrite();
        request("setTime", [id, time]);
        return setTime.call(this, time);
      },
    };
    defineBuiltIns(Date.prototype, { [name]: Object.defineProperty(setter, "length", { value: native.length }) });
  }
}
