/** All that differs between Node and a browser. */
import { CompileError } from "./errors.js";

const inNode = typeof process !== "undefined" && typeof process.versions?.node === "string";

/** The part of a WebSocket that browsers and the `ws` package share. */
export interface Socket {
  onopen: (() => void) | null;
  onmessage: ((event: { data: unknown }) => void) | null;
  onerror: ((event: { message?: string }) => void) | null;
  onclose: (() => void) | null;
  send(text: string): void;
  close(code?: number): void;
  terminate?(): void;
}

export async function socketOpener(): Promise<(url: string) => Socket> {
  if (!inNode) return (url) => new WebSocket(url) as unknown as Socket;
  const { WebSocket: NodeSocket } = await import("ws");
  return (url) => new NodeSocket(url, { perMessageDeflate: false }) as unknown as Socket;
}

export function environment(name: string): string | undefined {
  return (inNode && process.env[name]) || undefined;
}

/** The text of a file in UTF-8, or in UTF-16 with a byte order mark. */
export async function readText(file: string | URL | Blob): Promise<string> {
  const isPath = typeof file === "string" || file instanceof URL;
  if (isPath && !inNode) throw new CompileError("A browser cannot read a path: pass a File or a Blob");
  const bytes = new Uint8Array(
    isPath ? await (await import("node:fs/promises")).readFile(file) : await file.arrayBuffer(),
  );
  const mark = ((bytes[0] ?? 0) << 8) | (bytes[1] ?? 0);
  const encoding = mark === 0xfffe ? "utf-16le" : mark === 0xfeff ? "utf-16be" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new CompileError(`${isPath ? file.toString() : "The file"} is not valid ${encoding}: save it as UTF-8`);
  }
}
