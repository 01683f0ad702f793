// What snippets in the docs may use without declaring it: our exports, and the reader's own program.

declare const codeOnly: typeof import("jaz-ts").codeOnly;
declare const configure: typeof import("jaz-ts").configure;
declare const currentOptions: typeof import("jaz-ts").currentOptions;
declare const describe: typeof import("jaz-ts").describe;
declare const invoke: typeof import("jaz-ts").invoke;
declare const prompt: typeof import("jaz-ts").prompt;
declare const scope: typeof import("jaz-ts").scope;
declare const stream: typeof import("jaz-ts").stream;
declare const tool: typeof import("jaz-ts").tool;
declare const withOptions: typeof import("jaz-ts").withOptions;
declare const approval: typeof import("jaz-ts/hooks").approval;
declare const model: typeof import("jaz-ts/models").model;
declare const scripted: typeof import("jaz-ts/testing").scripted;
declare const replay: typeof import("jaz-ts/trace").replay;
declare const resume: typeof import("jaz-ts/trace").resume;
declare const z: typeof import("zod").z;

declare const task: string;
declare const modelId: string;
declare const inputs: object;
declare const orders: { id: number; region: string; amount: number }[];
declare const reviews: string[];
declare const ticket: { id: string; text: string };
declare const job: import("jaz-ts/temporal").Job<unknown>;
declare const tickets: { id: string; text: string }[];
declare const bedrock: (id: string) => import("@ai-sdk/provider").LanguageModelV3;
declare const tracerProvider: import("@opentelemetry/api").TracerProvider;
declare const charge: import("jaz-ts").Tool<number, void>;
declare const rate: import("jaz-ts").Tool<string, number>;
declare const ship: import("jaz-ts").Tool<number, void>;
declare const refund: import("jaz-ts").Tool<{ id: number }, void>;
declare const payments: { refund(id: number, options: { signal: AbortSignal; idempotencyKey: string }): Promise<void> };
declare const queue: { add<T>(job: () => Promise<T>): Promise<T> };
declare const inbox: {
  answerTo(callId: string): Promise<boolean | undefined>;
  ask(callId: string, name: string, argument: unknown): Promise<void>;
};
declare const store: import("jaz-ts/store").Store;
declare const userOf: (request: Request) => Promise<{ id: string }>;
