import fc from "fast-check";

// Property tests give the same result each time. Another seed tries other inputs.
fc.configureGlobal({ seed: Number(process.env.SPARKTAIL_TEST_SEED ?? 1) });
