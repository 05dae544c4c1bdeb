import { ApiClient } from "../../../kube/client/client.js";
import { ApiError } from "../../../kube/client/errors.js";

/** A client whose calls go to a function instead of a socket, so that they work under fake timers. */
export class MemoryClient extends ApiClient {
  constructor(private readonly answer: (method: string, path: string, body?: unknown) => unknown) {
    super({
      server: new URL("http://127.0.0.1"),
      requestOptions: () => Promise.reject(new Error("no socket")),
    });
  }

  override async get<T>(path: string): Promise<T> {
    return this.answer("GET", path) as T;
  }

  override async create<T>(path: string, body: unknown): Promise<T> {
    return this.answer("POST", path, body) as T;
  }

  override async replace<T>(path: string, body: unknown): Promise<T> {
    return this.answer("PUT", path, body) as T;
  }

  override async mergePatch<T>(path: string, body: unknown): Promise<T> {
    return this.answer("PATCH", path, body) as T;
  }
}

export function refusal(status: number): ApiError {
  return new ApiError(`The API answered ${status}.`, { status });
}
