import { type AllowList, nameList, notAllowedError } from "../policy/allow-list.js";

/** The standard modules that reach no file, process or network. They are allowed by default. */
const COMPUTING = `abc array ast asyncio base64 binascii bisect calendar cmath codecs collections colorsys contextlib
  contextvars copy csv dataclasses datetime decimal difflib email enum fnmatch fractions functools graphlib gzip hashlib
  heapq hmac html inspect io ipaddress itertools json keyword logging math numbers operator pprint random re reprlib
  secrets shlex statistics string struct sys textwrap time tomllib traceback types typing unicodedata urllib.parse uuid
  warnings weakref xml zipfile zlib`.split(/\s+/);

const asPath = (name: string) => name.replaceAll(".", "/");
const lists = new WeakMap<AllowList, AllowList>();

/** The user's globs come last, so they add to the usual modules or deny them. */
function moduleList(imports: AllowList): AllowList {
  const known = lists.get(imports);
  if (known) return known;
  const patterns = [...COMPUTING, ...imports.patterns];
  const { allows } = nameList("imports", patterns.map(asPath));
  const standard = COMPUTING.filter((name) => allows(asPath(name)));
  const list = {
    patterns: [...standard, ...imports.patterns.filter((glob) => glob !== "!*" && !standard.includes(glob))],
    allows: (name: string) => allows(asPath(name)),
  };
  lists.set(imports, list);
  return list;
}

/** `members` are the names after `from … import`, which may be modules themselves. */
export function checkImport(imports: AllowList, name: string, members: readonly string[]): void {
  const list = moduleList(imports);
  if (list.allows(name) || (members.length > 0 && members.every((member) => list.allows(`${name}.${member}`)))) return;
  throw notAllowedError("Importing", name, list);
}

export function importsSentence(imports: AllowList): string {
  const { patterns, allows } = moduleList(imports);
  if (!COMPUTING.every(allows)) return patterns.length > 0 ? `You may import: ${patterns.join(", ")}.` : "No imports.";
  const more = patterns.slice(COMPUTING.length);
  return (
    "You may import the standard modules that only compute, such as json, re, math, datetime, collections and " +
    `asyncio${more.length > 0 ? `, and also: ${more.join(", ")}.` : ", but not os or pathlib."}`
  );
}
