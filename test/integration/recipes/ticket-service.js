import { text } from "node:stream/consumers";
import { listen } from "../../support/loopback.js";

export const TOKEN = "s3cret-of-the-ticket-service";

const json = (schema) => ({ content: { "application/json": { schema } } });
const ticket = { $ref: "#/components/schemas/Ticket" };
const responses = (schema) => ({ 200: { description: "Done", ...json(schema) } });
const id = { name: "id", in: "path", required: true, schema: { type: "string" } };
const status = { name: "status", in: "query", schema: { type: "string", enum: ["open", "closed"] } };
const operation = (operationId, summary, rest) => ({ operationId, summary, responses: responses(ticket), ...rest });
const requestBody = { required: true, ...json(ticket) };

const SPEC = {
  openapi: "3.0.3",
  info: { title: "Tickets", version: "1" },
  security: [{ bearer: [] }],
  paths: {
    "/tickets": {
      get: operation("listTickets", "Lists the tickets", {
        parameters: [status],
        responses: responses({ type: "array", items: ticket }),
      }),
      post: operation("createTicket", "Opens a ticket", { requestBody }),
    },
    "/tickets/{id}": {
      parameters: [id],
      get: operation("getTicket", "Gives one ticket"),
      put: operation("replaceTicket", "Replaces a ticket", { requestBody }),
      delete: operation("deleteTicket", "Deletes a ticket"),
    },
    // A name says nothing about the method.
    "/tickets/{id}/lock": { patch: operation("getLock", "Locks a ticket", { parameters: [id] }) },
  },
  components: {
    securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
    schemas: {
      Ticket: {
        type: "object",
        required: ["title"],
        properties: { title: { type: "string" }, labels: { type: "array", items: { type: "string" } } },
      },
    },
  },
};

/** A service with an OpenAPI document. `requests` lists the authorised calls of its operations. */
export async function ticketService() {
  const requests = [];
  const url = await listen(async (request, response) => {
    const reply = (code, value) =>
      response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(value));
    if (request.url === "/openapi.json") return reply(200, SPEC);
    const { authorization } = request.headers;
    if (authorization !== `Bearer ${TOKEN}`) return reply(401, { error: `${authorization} is not valid` });
    const body = await text(request);
    requests.push(`${request.method} ${request.url} ${body}`.trim());
    if (request.url === "/tickets/404") return reply(404, { error: "No such ticket" });
    const isList = request.method === "GET" && /^\/tickets(\?|$)/.test(request.url);
    reply(200, isList ? [{ title: "Printer" }] : { title: "Printer" });
  });
  return { url, requests };
}
