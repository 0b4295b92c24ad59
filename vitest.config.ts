import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // The servers need processor time too.
    maxWorkers: 2,
    testTimeout: 120_000,
    setupFiles: "test/support/seed.ts",
    projects: [
      {
        extends: true,
        test: { name: "unit", include: ["test/**/*.test.ts"], exclude: ["test/servers/**"] },
      },
      {
        extends: true,
        test: {
          name: "servers",
          include: ["test/servers/**/*.test.ts"],
          globalSetup: "test/support/services/global-setup.mjs",
          testTimeout: 300_000,
          // A hook may have to download a server before it can start it.
          hookTimeout: 900_000,
        },
      },
    ],
  },
});
