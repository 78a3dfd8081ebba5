// Loaded with --import. Node cannot open a pseudo-terminal by itself, so pipes stand in for one.
for (const stream of [process.stdin, process.stdout, process.stderr]) stream.isTTY = true;
