// A language model wrote these texts and their labels. Each instance puts one labelled part between neutral ones.
// Under each label the plain parts come first, and then those whose keywords point to another label.
import { z } from "zod";
import type { Random } from "../../random.js";
import type { Stream } from "../stream.js";

function labelledPart(random: Random, parts: Readonly<Record<string, readonly string[]>>) {
  const [label, texts] = random.pick(Object.entries(parts));
  return { label, text: random.pick(texts) };
}

const PRODUCTS = ["kettle", "blender", "desk lamp", "vacuum cleaner", "toaster", "speaker", "fan", "coffee grinder"];

const REVIEW_OPENINGS = [
  "I ordered this in March for our new flat, and it came in a plain cardboard box.",
  "We have had this for about six weeks now, so it seemed time to write something.",
  "This one replaced a model from another brand, which we gave away when we moved.",
  "I bought the grey version after comparing three or four in the same price range.",
  "My sister asked what I think of it, so I may as well put the answer here too.",
  "For context, there are four of us in the house and it gets used on most days.",
];

const VERDICTS = {
  positive: [
    "It is excellent: well made, easy to use and worth every penny.",
    "I love it. It works perfectly and looks great as well.",
    "A fantastic buy, and I would happily recommend it to anyone.",
    "The quality is superb and I am very pleased with it.",
    "It has been reliable from the first day. Really good value.",
    "Wonderful little machine, the best I have owned.",
    "I am delighted. It does a great job every time.",
    "Sturdy, handsome and a pleasure to use. Very happy.",
    "I expected cheap, flimsy rubbish, and I could not have been more wrong.",
    "Not one problem, not one complaint and no regrets at all.",
    "My only regret is the years I wasted on the terrible one I had before.",
    "I ignored the awful reviews that call it useless junk, and thank goodness I did.",
    "Bad news for the repair shop: it never fails, and I would hate to be without it.",
    "I tried hard to find a fault and failed. You will have to prise it from my hands.",
    "It is so annoyingly hard to dislike that I have ordered two more as presents.",
  ],
  negative: [
    "It is terrible: badly made, awkward to use and a waste of money.",
    "I hate it. It broke within days and looks cheap as well.",
    "An awful purchase, and I would tell anyone to avoid it.",
    "The quality is poor and I am very disappointed with it.",
    "It has been unreliable from the first day. I want a refund.",
    "Useless, flimsy machine, the worst I have owned.",
    "I regret buying it. It does a bad job every time.",
    "Faulty, ugly and frustrating to use. Very unhappy.",
    "Just brilliant. I love paying this much for something that works one day in three.",
    "I would not call it good, I am not happy, and I cannot recommend it.",
    "It makes an excellent doorstop, which is lucky, as that is all it can do now.",
    "The advert promised superb quality and perfect results. I am still waiting for either.",
    "Five stars for the wonderful smell of burning plastic. Truly a triumph of engineering.",
    "My old one was fantastic, reliable and a joy to use. This is none of those things.",
    "The best moment I had with it was handing it back at the returns desk.",
  ],
};

const REVIEW_ENDINGS = [
  "For anyone who is measuring, the cable is about a metre long.",
  "The manual comes in English, French and German.",
  "Mine is last year's model, with the switch on the left.",
  "I paid the list price and collected it from the shop.",
  "It weighs about as much as the listing says.",
];

export const reviewSentiment: Stream = {
  name: "review-sentiment",
  kind: "judgement",
  task: "Is the writer's overall opinion of the product positive or negative?",
  input: z.object({ product: z.string(), review: z.string() }),
  returns: z.enum(Object.keys(VERDICTS)),
  make(random) {
    const { label, text } = labelledPart(random, VERDICTS);
    const review = [random.pick(REVIEW_OPENINGS), text, random.pick(REVIEW_ENDINGS)].join(" ");
    return { inputs: { product: random.pick(PRODUCTS), review }, expected: label };
  },
};

const CUSTOMERS = ["Ines Duarte", "Tom Okafor", "Mei Lindqvist", "Ravi Novak", "Sara Haddad", "Jonas Petit"];

const MESSAGE_OPENINGS = [
  "Hello, I hope this is the right address to write to, as I could not find another.",
  "Good morning. I tried to ring earlier, but the queue was longer than my lunch break.",
  "Hi there, I have been a customer for about two years and have not had to write before.",
  "Dear team, I read through your help pages first, but they did not cover my case.",
  "Hello, sorry if you get this twice; my train went into a tunnel as I was sending it.",
];

const REQUESTS = {
  billing: [
    "I was charged twice for my last order. Please refund the second payment.",
    "The invoice shows the wrong VAT rate. Could you send a corrected one?",
    "My card was billed 59 euros, but the price at checkout was 49.",
    "There is a monthly fee on my bill that I never agreed to pay.",
    "The parcel arrived on time and the tracking was spot on. So why has the money left my bank twice?",
    "I can log in and my password is fine. What I see in my account is ten euros more taken than we agreed.",
    "Nothing is broken or faulty, but our bookkeeper needs the paperwork reissued with our tax number on it.",
  ],
  delivery: [
    "My parcel has not arrived, and the tracking has not changed for a week.",
    "The courier delivered my package to the wrong address.",
    "My order has not shipped yet. When will it be delivered?",
    "I missed the delivery today. Can the courier come again on Friday?",
    "The payment went through and the invoice is correct. I do not want a refund, just the thing itself at my door.",
    "When I log in, my account says it was handed to a neighbour. I live on a farm and have no neighbours.",
    "The driver rang to say that his van had broken down, and that was the last I heard of him or my kettle.",
  ],
  account: [
    "I forgot my password, and the reset link never works.",
    "My account is locked after too many login attempts. Please unlock it.",
    "I need to change the email address that I sign in with.",
    "Please delete my account and the personal data in my profile.",
    "I wanted to look at an invoice, but your site wants a code from a phone I no longer own. Please let me back in.",
    "No trouble with any parcel or payment. But my former flatmate can still get onto your site as me; shut him out.",
    "The blender works and was delivered on time. Now I would like you to erase everything you know about me.",
  ],
  repairs: [
    "The blender is broken: its motor will not start. Can you repair it?",
    "My kettle is faulty and leaks from the base. It is still under warranty.",
    "The lamp stopped working after a month and needs to be fixed.",
    "The speaker has a defect that makes it crackle at any volume.",
    "The speaker will not charge. I have left it charging all night, and it holds no charge at all.",
    "Delivery was quick and the courier was lovely. Three months on, the toaster only browns one side.",
    "I paid the invoice gladly and want no refund. I only want someone to make the fan turn again.",
  ],
};

const MESSAGE_ENDINGS = [
  "I am easiest to reach in the afternoon. Thank you.",
  "Please let me know if you need anything more from me.",
  "I would be grateful for an answer this week. Kind regards.",
  "A reply in writing suits me better than a call. Many thanks.",
];

export const supportRouting: Stream = {
  name: "support-routing",
  kind: "judgement",
  task:
    "Route the message to the team that can do what the customer needs: billing (money and invoices), delivery " +
    "(orders that have not reached the customer), account (signing in and personal data) or repairs (products that " +
    "do not work properly).",
  input: z.object({ from: z.string(), message: z.string() }),
  returns: z.enum(Object.keys(REQUESTS)),
  make(random) {
    const { label, text } = labelledPart(random, REQUESTS);
    const message = [random.pick(MESSAGE_OPENINGS), text, random.pick(MESSAGE_ENDINGS)].join(" ");
    return { inputs: { from: random.pick(CUSTOMERS), message }, expected: label };
  },
};
