import type { Stream } from "../stream.js";
import { accountBalance, netRevenue } from "./changing.js";
import { reviewSentiment, supportRouting } from "./judgement.js";
import { invoiceTotal, meetingSlot, paymentReminders, warehouseChoice } from "./stable.js";

export const STREAMS: readonly Stream[] = [
  invoiceTotal,
  meetingSlot,
  warehouseChoice,
  paymentReminders,
  netRevenue,
  accountBalance,
  reviewSentiment,
  supportRouting,
];
