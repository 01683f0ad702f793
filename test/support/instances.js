// Classes that keep their value where printing their fields would not find it.
import { inspect } from "node:util";

class Boxed {
  #value;

  constructor(value) {
    this.#value = value;
  }

  static read = (box) => box.#value;
}

export class Sku extends Boxed {
  toJSON() {
    return Boxed.read(this);
  }
}

export class Label extends Boxed {
  toString() {
    return Boxed.read(this);
  }
}

export class Price extends Boxed {
  [inspect.custom]() {
    return `${Boxed.read(this)} EUR`;
  }
}

/** Inspects itself as what it holds. */
export class Envelope extends Boxed {
  [inspect.custom]() {
    return Boxed.read(this);
  }
}

/** Gives its value to code that asks for it, and keeps it out of logs. */
export class Token extends Sku {
  toString() {
    return Boxed.read(this);
  }

  [inspect.custom]() {
    return "[redacted]";
  }
}

/** A row as an ORM makes it, with a getter for each column. */
export class Customer {
  constructor(values) {
    this._values = values;
  }

  get name() {
    return this._values.name;
  }

  toJSON() {
    return { ...this._values, name: this.name };
  }
}
