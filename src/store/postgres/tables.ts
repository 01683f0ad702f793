import { type PostgresPool, runStatement } from "./query.js";

/** The quoted names of a schema and of the tables in it. */
export interface TableNames {
  readonly schema: string;
  readonly migrations: string;
  readonly records: string;
  readonly lines: string;
}

export function tableNamesIn(name: string): TableNames {
  const schema = `"${name.replaceAll('"', '""')}"`;
  return {
    schema,
    migrations: `${schema}.jaz_migrations`,
    records: `${schema}.jaz_records`,
    lines: `${schema}.jaz_lines`,
  };
}

/** The nth entry makes version n. Only add to the list: databases have already run those that were released. */
const MIGRATIONS: readonly ((tables: TableNames) => string)[] = [
  ({ records, lines }) => `
    CREATE TABLE ${records} (
      id text COLLATE "C" PRIMARY KEY,
      holder text,
      lease_number bigint NOT NULL,
      expires_at timestamptz NOT NULL,
      revision text NOT NULL DEFAULT '',
      line_count bigint NOT NULL DEFAULT 0,
      last_position bigint NOT NULL DEFAULT 0
    );
    CREATE TABLE ${lines} (
      id text COLLATE "C" NOT NULL REFERENCES ${records} ON DELETE CASCADE,
      position bigint NOT NULL,
      line text NOT NULL,
      PRIMARY KEY (id, position)
    )`,
];

/** Makes the tables or brings them up to date. If they are current, it only reads. */
export async function migrate(pool: PostgresPool, schema: string): Promise<void> {
  const tables = tableNamesIn(schema);
  let found = await inspect(pool, schema);
  while (found.version < MIGRATIONS.length) {
    const { version, hasSchema } = found;
    // Statements that are sent together are one transaction. Of several processes, all but one fail on a duplicate
    // name or version once that one has committed, so a failure is harmless if the version has moved on.
    const statements = [
      // Even with IF NOT EXISTS, this would need the right to create schemas.
      hasSchema ? "" : `CREATE SCHEMA ${tables.schema}`,
      version > 0 ? "" : `CREATE TABLE ${tables.migrations} (version integer PRIMARY KEY)`,
      `INSERT INTO ${tables.migrations} VALUES (${version + 1})`,
      MIGRATIONS[version]?.(tables),
    ];
    const failure = await runStatement(pool, { text: statements.filter(Boolean).join(";\n") }).then(
      () => new Error("its tables were removed while they were being made"),
      (error: unknown) => error,
    );
    found = await inspect(pool, schema);
    if (found.version <= version && found.hasSchema === hasSchema) throw failure;
  }
  if (found.version === MIGRATIONS.length) return;
  throw new Error(
    `its tables have version ${found.version}, and this release reads up to version ${MIGRATIONS.length}; upgrade jaz-ts`,
  );
}

async function inspect(pool: PostgresPool, schema: string): Promise<{ hasSchema: boolean; version: number }> {
  const [found] = await runStatement(pool, {
    text: `SELECT relname::text FROM pg_catalog.pg_namespace AS namespace
      LEFT JOIN pg_catalog.pg_class ON relnamespace = namespace.oid AND relname = 'jaz_migrations'
      WHERE nspname = $1`,
    values: [schema],
  });
  if (!found?.relname) return { hasSchema: found !== undefined, version: 0 };
  const text = `SELECT max(version)::text AS version FROM ${tableNamesIn(schema).migrations}`;
  const [latest] = await runStatement(pool, { text });
  return { hasSchema: true, version: Number(latest?.version ?? 0) };
}
