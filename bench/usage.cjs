process.on("exit", () => process.stderr.write(`\n${JSON.stringify(process.resourceUsage())}\n`));
