import { join } from "node:path";
import { expect, test } from "vitest";
import { MODULE, printed } from "../tools/signatures-support.js";
import { scratch } from "../tools/support.js";

const EXAMPLE = "\n *\n * ### Examples\n *\n * ```ts\n * db.from('person').select('first_name')\n * ```\n ";
const methods = (write) => Array.from({ length: 40 }, (_, n) => write(n)).join("\n");

test("a library's doc comments lose their examples and are bounded, and the user's own are whole", async () => {
  const folder = scratch({
    ...MODULE,
    "node_modules/orm/package.json": '{ "type": "module", "main": "index.js" }',
    "node_modules/orm/index.js": `export class Db {\n${methods((n) => `query${n}() {}`)}\n}
      export function open(options) {}\nexport function close(force) {}`,
    "node_modules/orm/index.d.ts": `/** A pool of {@link Link | connections}.${EXAMPLE}*/
      export class Db {\n${methods((n) => `/** Runs query ${n} ${"fast ".repeat(n)}now. More.${EXAMPLE}*/ query${n}(): void;`)}\n}
      interface Options { /** A table.${EXAMPLE}*/ table: string }
      /**\n * @name open\n * @summary Opens it.\n * @example open({ table: "person" })\n */
      export function open(options: Options): Db;
      /** Closes it.\n * @param force Whether to cut queries off */
      export function close(force: boolean): void;`,
    "main.js": `import { Db } from "orm";\nexport { open, close } from "orm";
      class Shop extends Db {\n/** Sells one. In cents.\n *\n * @example shop.sell("tea") */\nsell(item) {} }
      export const db = new Db(), shop = new Shop();`,
  });
  const text = await printed(join(folder, "main.js"));
  expect(text).not.toMatch(/person|first_name/);
  expect(text).toContain("A pool of connections.\ndb.query0(): void\n  Runs query 0 now.\n");
  expect(text).toContain("db.query38(): void\ndb.query39(): void\n");
  expect(text).toContain("open(options: Options): Db\n  Opens it.\ninterface Options { table: string }");
  expect(text).toContain("@param force Whether to cut queries off");
  expect(text).toContain('shop.sell(item)\n  Sells one. In cents.\n\n  @example shop.sell("tea")');
});
