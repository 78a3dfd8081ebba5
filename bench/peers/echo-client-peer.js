// Round trips to echo-server.js, as the floor for a send.
import { once } from "node:events";
import { connect } from "node:net";
import { percentile } from "../harness/statistics.js";
import { newBody } from "./batch.js";
import { inParallel, serve, timed } from "./serve.js";

let port;

async function withConnection(work) {
  const socket = connect({ host: "127.0.0.1", port, noDelay: true });
  await once(socket, "connect");
  await work(async (body) => {
    const expectedBytes = socket.bytesRead + body.length;
    socket.write(body);
    while (socket.bytesRead < expectedBytes) await once(socket, "data");
  });
  socket.destroy();
}

await serve({
  aim: ({ namesrv }) => void (port = Number(namesrv.split(":")[1])),
  firstSend: () => withConnection((roundTrip) => roundTrip(Buffer.of(1))),
  createTopics() {},

  async append(batch) {
    const [body, latencies] = [newBody(batch), []];
    let left = batch.count;
    const write = async (roundTrip) => {
      while (left-- > 0) latencies.push(await timed(() => roundTrip(body)));
    };
    const ms = await timed(() => inParallel(batch.writers, () => withConnection(write)));
    return { ms, p99Ms: percentile(latencies, 0.99) };
  },
});
