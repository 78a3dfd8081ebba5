// The least that a Node server can be: the floor for start-up time, memory and round trips.
import { createServer } from "node:net";

createServer({ noDelay: true }, (socket) => {
  socket.on("error", () => socket.destroy()).pipe(socket);
}).listen(Number(process.argv[2]), "127.0.0.1");
