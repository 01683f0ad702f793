import { tool } from "jaz-ts";
import { z } from "zod";
import { range, sum } from "../../random.js";
import { lookUp } from "../../task.js";
import { GOODS, TOWNS } from "../../tasks/words.js";
import type { Stream } from "../stream.js";
import { dateOf, timeOf } from "./dates.js";

/** Rounds a half up. It multiplies first, so that a half is exact. */
const percentOf = (cents: number, percent: number) => Math.round((cents * percent) / 100);

export const invoiceTotal: Stream = {
  name: "invoice-total",
  kind: "stable",
  task:
    "Work out the invoice's totals in cents. A line's net amount is its quantity times its unit price, less its " +
    "discount. VAT is charged at each rate on the sum of the net amounts at that rate. Round each line's net amount " +
    "and each rate's VAT to the nearest cent, halves up. The gross amount is net plus VAT.",
  input: z.object({
    lines: z.array(
      z.object({
        item: z.string(),
        quantity: z.number(),
        unitPriceCents: z.number(),
        discountPercent: z.number(),
        vatPercent: z.number(),
      }),
    ),
  }),
  returns: z.object({ netCents: z.number(), vatCents: z.number(), grossCents: z.number() }),
  make(random) {
    const lines = random.some(GOODS, random.int(2, 5)).map((item) => ({
      item,
      quantity: random.int(1, 12),
      unitPriceCents: random.int(99, 14_999),
      discountPercent: random.pick([0, 0, 0, 5, 10, 15, 25]),
      vatPercent: random.pick([0, 7, 19, 19]),
    }));
    const netOf = (some: typeof lines) =>
      sum(some.map((line) => percentOf(line.quantity * line.unitPriceCents, 100 - line.discountPercent)));
    const rates = [...new Set(lines.map(({ vatPercent }) => vatPercent))];
    const vatAt = (rate: number) => percentOf(netOf(lines.filter(({ vatPercent }) => vatPercent === rate)), rate);
    const [netCents, vatCents] = [netOf(lines), sum(rates.map(vatAt))];
    return { inputs: { lines }, expected: { netCents, vatCents, grossCents: netCents + vatCents } };
  },
};

const PEOPLE = ["Amara", "Bruno", "Chen", "Dalia", "Emil", "Farah", "Goran", "Hana"];
const Period = z.object({ from: z.string(), to: z.string() });

export const meetingSlot: Stream = {
  name: "meeting-slot",
  kind: "stable",
  task:
    "Find the earliest start, as HH:MM, for a meeting of the given length that lies wholly within the window and " +
    "during which no attendee is busy. It may start at the minute that a busy period ends, and end at the minute " +
    "that one starts. Give null if there is no such time.",
  input: z.object({
    minutes: z.number(),
    window: Period,
    attendees: z.array(z.object({ name: z.string(), busy: z.array(Period) })),
  }),
  returns: z.string().nullable(),
  make(random) {
    const period = (from: number, length: number) => ({ from: timeOf(from), to: timeOf(from + length) });
    const [opens, length, minutes] = [random.int(16, 26) * 30, random.int(6, 10) * 30, random.pick([20, 30, 45, 60])];
    const attendees = random.some(PEOPLE, random.int(2, 3)).map((name) => ({
      name,
      busy: random
        .ints(random.int(1, 3), -1, length / 30 - 2)
        .sort((first, second) => first - second)
        .map((halfHours) => period(opens + halfHours * 30, random.pick([25, 30, 45, 60, 90]))),
    }));
    const busy = attendees.flatMap((attendee) => attendee.busy);
    const slot = range(length - minutes + 1)
      .map((offset) => period(opens + offset, minutes))
      .find(({ from, to }) => busy.every((taken) => taken.to <= from || taken.from >= to));
    return { inputs: { minutes, window: period(opens, length), attendees }, expected: slot?.from ?? null };
  },
};

export const warehouseChoice: Stream = {
  name: "warehouse-choice",
  kind: "stable",
  task:
    "Choose the warehouse that ships this order. It must have enough stock for every line. Of those that do, take " +
    "the one with the lowest shipping price to the order's postcode, then the one with the fewest days, then the " +
    "first in alphabetical order. Give its name, or null if no warehouse can ship the whole order.",
  input: z.object({
    order: z.object({
      id: z.string(),
      postcode: z.string(),
      lines: z.array(z.object({ sku: z.string(), item: z.string(), quantity: z.number() })),
    }),
  }),
  returns: z.string().nullable(),
  make(random) {
    const [warehouses, postcode] = [random.some(TOWNS, 4), String(random.int(10_000, 99_999))];
    const lines = random.some(GOODS, random.int(2, 4)).map((item) => ({
      sku: `${item.slice(0, 3).toUpperCase()}-${random.int(100, 999)}`,
      item,
      quantity: random.int(1, 6),
    }));
    const stock = new Map(
      lines.map(({ sku }) => [sku, warehouses.map((warehouse) => ({ warehouse, units: random.int(0, 14) }))]),
    );
    // Few prices, so that ties are common.
    const rates = warehouses.map((warehouse) => ({
      warehouse,
      priceCents: random.pick([490, 690, 990]),
      days: random.int(1, 3),
    }));
    const canShip = (name: string) =>
      lines.every(({ sku, quantity }) =>
        lookUp(stock, sku).some(({ warehouse, units }) => warehouse === name && units >= quantity),
      );
    const [best] = rates
      .filter(({ warehouse }) => canShip(warehouse))
      .sort((a, b) => a.priceCents - b.priceCents || a.days - b.days || a.warehouse.localeCompare(b.warehouse, "en"));
    const stockLevels = tool({
      description: "How many units of a product each warehouse has.",
      idempotent: true,
      input: z.object({ sku: z.string() }),
      output: z.array(z.object({ warehouse: z.string(), units: z.number() })),
      run: ({ sku }) => structuredClone(lookUp(stock, sku)),
    });
    const shippingRates = tool({
      description: "The price and time of shipping an order from each warehouse to a postcode.",
      idempotent: true,
      input: z.object({ postcode: z.string() }),
      output: z.array(z.object({ warehouse: z.string(), priceCents: z.number(), days: z.number() })),
      run: (to) => structuredClone(lookUp(new Map([[postcode, rates]]), to.postcode)),
    });
    return {
      inputs: { order: { id: `ORD-${random.int(10_000, 99_999)}`, postcode, lines } },
      scope: { stockLevels, shippingRates },
      expected: best?.warehouse ?? null,
    };
  },
};

export const paymentReminders: Stream = {
  name: "payment-reminders",
  kind: "stable",
  task:
    "Send one reminder for each invoice that is at least 7 days past its due date today, is not paid in full and is " +
    "not disputed. It is a final reminder from 30 days past the due date, and a friendly one before that. Give the " +
    "ids of the invoices that you sent reminders for, in the order in which they are listed.",
  input: z.object({
    today: z.string(),
    invoices: z.array(
      z.object({
        id: z.string(),
        due: z.string(),
        totalCents: z.number(),
        paidCents: z.number(),
        disputed: z.boolean(),
      }),
    ),
  }),
  returns: z.array(z.string()),
  make(random) {
    const today = random.int(60, 360);
    const rows = random.ids(random.int(2, 4), "INV-").map((id) => {
      // The days on each side of a threshold are common, so that a program that is off by one is caught.
      const daysLate = random.pick([random.int(-10, 70), random.int(8, 50), random.pick([6, 7, 29, 30])]);
      const totalCents = random.int(20, 900) * 100;
      const paidCents = random.pick([0, 0, 0, totalCents / 2, totalCents]);
      const disputed = random.int(1, 7) === 1;
      return { daysLate, invoice: { id, due: dateOf(today - daysLate), totalCents, paidCents, disputed } };
    });
    const overdue = rows.filter(
      ({ daysLate, invoice }) => daysLate >= 7 && invoice.paidCents < invoice.totalCents && !invoice.disputed,
    );
    const sent: string[] = [];
    const sendReminder = tool({
      description: "Emails the customer a reminder to pay an invoice.",
      input: z.object({ invoiceId: z.string(), level: z.enum(["friendly", "final"]) }),
      output: z.object({ sent: z.boolean() }),
      run({ invoiceId, level }) {
        sent.push(`${invoiceId} ${level}`);
        return { sent: true };
      },
    });
    return {
      inputs: { today: dateOf(today), invoices: rows.map(({ invoice }) => invoice) },
      scope: { sendReminder },
      expected: overdue.map(({ invoice }) => invoice.id),
      effects: {
        expected: overdue.map(({ daysLate, invoice }) => `${invoice.id} ${daysLate >= 30 ? "final" : "friendly"}`),
        actual: sent,
      },
    };
  },
};
