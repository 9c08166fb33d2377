// The mock servers of clients/conversations/README.md.
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

import { WebSocketServer } from "ws";

const DEFAULTS = JSON.parse(readFileSync(new URL("../../conversations/defaults.json", import.meta.url)));

export class Mocks {
  servers = [];
  requests = [];
  cancelled = new Set();
  #events = new EventEmitter();

  async add(status = 101) {
    const sockets = new WebSocketServer({ noServer: true });
    const http = createServer().listen(0, "127.0.0.1");
    const server = { status, http, sockets, refusals: 0, answersPings: true };
    const number = this.servers.push(server) - 1;
    http.on("upgrade", (head, wire, rest) => {
      wire.on("error", () => undefined);
      if (server.status !== 101) {
        server.refusals++;
        wire.end(`HTTP/1.1 ${server.status} No\r\nContent-Length: 0\r\n\r\n`);
        return this.#events.emit("change");
      }
      sockets.handleUpgrade(head, wire, rest, (socket) => {
        socket.on("message", (text) => this.#receive({ frame: JSON.parse(text), socket, wire, server: number }));
      });
    });
    await once(http, "listening");
    return `ws://127.0.0.1:${http.address().port}/ws`;
  }

  close() {
    for (const { http, sockets } of this.servers) {
      for (const socket of sockets.clients) socket.terminate();
      http.close();
    }
  }

  async until(holds) {
    while (!holds()) await once(this.#events, "change");
  }

  async nextRequest() {
    await this.until(() => this.requests.length > 0);
    return this.requests.shift();
  }

  send({ frame: asked, socket, wire }, ...frames) {
    const name = asked.subscription ?? asked.program?.split(" ")[1];
    wire.cork();
    for (const frame of frames) {
      const text = typeof frame === "string" ? frame : JSON.stringify({ ...DEFAULTS[frame.type], ...frame });
      socket.send(text.replaceAll("$id", asked.id).replaceAll("$subscription", name));
    }
    wire.uncork();
  }

  #receive(request) {
    const { type, id, program, target } = request.frame;
    if (type === "authenticate") this.send(request, { type: "authenticated" });
    else if (type === "ping")
      this.send(request, ...(this.servers[request.server].answersPings ? [{ type: "pong", id }] : []));
    else if (program?.startsWith(".unsubscribe")) this.send(request, { type: "result" });
    else if (type === "cancel") this.cancelled.add(target);
    else this.requests.push(request);
    this.#events.emit("change");
  }
}
