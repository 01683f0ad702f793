import { randomUUID } from "node:crypto";
import { clearInterval, type RealTimer, setInterval } from "../../values/real-time.js";
import { type PostgresPool, runStatement } from "./query.js";
import type { TableNames } from "./tables.js";

/** The right to write one id. Its holder and number together are the token that fences every write. */
export interface PostgresLease {
  readonly id: string;
  readonly holder: string;
  readonly number: number;
  /** The record's revision when the lease was taken. */
  readonly revision: string;
  /** Never rejects. */
  release(): Promise<void>;
}

/** Matches the record of a lease that still holds, given its id, holder and number as the first three values. */
export const IS_HELD = "id = $1 AND holder = $2 AND lease_number = $3";

const expiryAfter = (milliseconds: string) => `clock_timestamp() + ${milliseconds}::float8 * interval '1 millisecond'`;

/** Takes, renews and releases the leases of one store. They are rows, so holding one takes no connection. */
export class PostgresLeases {
  readonly #holder = randomUUID();
  /** The ids that are held or being taken. */
  readonly #ids = new Set<string>();
  #count = 0;
  #heartbeat: RealTimer | undefined;
  #renewing = false;

  constructor(
    private readonly pool: PostgresPool,
    private readonly tables: TableNames,
    private readonly leaseMs: number,
  ) {}

  /** Gives undefined if the id is held. */
  async take(id: string): Promise<PostgresLease | undefined> {
    if (this.#ids.has(id)) return undefined;
    this.#add(id);
    const [holder, number] = [this.#holder, ++this.#count];
    // Our own lease can be taken again: either its release failed, or this statement is a retry after a lost response.
    const [taken] = await runStatement(this.pool, {
      text: `INSERT INTO ${this.tables.records} AS record (id, holder, lease_number, expires_at)
        VALUES ($1, $2, $3, ${expiryAfter("$4")})
        ON CONFLICT (id) DO UPDATE SET holder = $2, lease_number = $3, expires_at = ${expiryAfter("$4")}
        WHERE CASE WHEN record.holder = $2 THEN record.lease_number <= $3
          ELSE record.holder IS NULL OR record.expires_at <= clock_timestamp() END
        RETURNING revision`,
      values: [id, holder, number, this.leaseMs],
    }).catch((error: unknown) => {
      this.#remove(id);
      throw error;
    });
    if (!taken) return void this.#remove(id);
    return { id, holder, number, revision: taken.revision ?? "", release: () => this.#release(id, number) };
  }

  /** If this fails, the lease is no longer renewed, and so expires. */
  async #release(id: string, number: number): Promise<void> {
    const { records } = this.tables;
    await runStatement(this.pool, {
      text: `WITH removed AS (DELETE FROM ${records} WHERE ${IS_HELD} AND line_count = 0)
        UPDATE ${records} SET holder = NULL WHERE ${IS_HELD} AND line_count > 0`,
      values: [id, this.#holder, number],
    }).catch(() => {});
    this.#remove(id);
  }

  #add(id: string): void {
    this.#ids.add(id);
    this.#heartbeat ??= setInterval(() => void this.#renew(), this.leaseMs / 3);
    this.#heartbeat.unref?.();
  }

  #remove(id: string): void {
    this.#ids.delete(id);
    if (this.#ids.size > 0) return;
    clearInterval(this.#heartbeat);
    this.#heartbeat = undefined;
  }

  /** A failure needs no report: a lease that is lost by it fails its next write. */
  async #renew(): Promise<void> {
    if (this.#renewing) return;
    this.#renewing = true;
    await runStatement(this.pool, {
      text: `UPDATE ${this.tables.records} SET expires_at = ${expiryAfter("$3")} WHERE id = ANY($1) AND holder = $2`,
      values: [[...this.#ids], this.#holder, this.leaseMs],
    }).catch(() => {});
    this.#renewing = false;
  }
}
