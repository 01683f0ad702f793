import { defineConfig } from "vitest/config";

const INTEGRATION = "test/integration/**/*.test.js";

export default defineConfig(({ mode }) => ({
  test: {
    ...(mode === "integration"
      ? { include: [INTEGRATION], testTimeout: 240_000, hookTimeout: 240_000 }
      : { include: ["test/**/*.test.js"], exclude: [INTEGRATION], testTimeout: 30_000 }),
    // The default, one second, is too short for a loaded machine.
    expect: { poll: { timeout: 20_000 } },
    // Most tests wait for a process or a timer, so Vitest's habit of leaving one core free wastes time.
    maxWorkers: "100%",
    // Tests import the built package by name, and Node loads it as it would for a user.
    server: { deps: { external: [/\/dist\//] } },
    // The folder does not exist, so no test reads the developer's stored keys.
    env: { JAZ_MODEL: "", JAZ_CONFIG_DIR: "node_modules/.no-jaz-config" },
  },
}));
