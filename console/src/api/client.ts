// Requests to the controller's public API. URLs are relative, so any sub-path of a proxy works.

export type Params = Record<string, string | number | boolean | null | undefined> | URLSearchParams;

/** A request that failed. `status` is 0 where no answer came; `detail` is for a person to read. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly detail: string,
  ) {
    super(detail);
  }
}

export function toApiError(thrown: unknown): ApiError {
  if (thrown instanceof ApiError) return thrown;
  return new ApiError(0, thrown instanceof Error ? thrown.message : String(thrown));
}

/** "?a=1&b=2" without the unset and the empty, or "" when nothing is left. */
export function queryString(params: Params = {}): string {
  const query = new URLSearchParams();
  for (const [key, value] of params instanceof URLSearchParams ? params : Object.entries(params)) {
    if (value != null && value !== "") query.append(key, String(value));
  }
  const text = query.toString().replaceAll("+", "%20");
  return text && `?${text}`;
}

export function apiUrl(path: string, params?: Params): string {
  return `api/v1${path}${queryString(params)}`;
}

/** The window event that says that the controller no longer knows this browser. */
export const SIGNED_OUT = "signedout";

const RETRY_DELAYS_MS = [250, 1000, 2500];

async function errorOf(response: Response): Promise<ApiError> {
  const problem = (await response.json().catch(() => null)) as { detail?: unknown } | null;
  const detail =
    typeof problem?.detail === "string"
      ? problem.detail
      : `the controller, or a proxy before it, answered with status ${response.status}`;
  return new ApiError(response.status, detail);
}

async function request<T>(
  url: string,
  init: RequestInit,
  headers: Record<string, string> = {},
): Promise<T> {
  for (let attempt = 0; ; attempt++) {
    // Another site cannot set this header, so the controller accepts the cookie only with it.
    const response = await fetch(url, {
      ...init,
      headers: { ...headers, "Sonde-Console": "1" },
    }).catch(() => {
      throw new ApiError(
        0,
        "cannot reach the controller; check that it runs, and your connection to it",
      );
    });
    if (response.ok) return (response.status === 204 ? undefined : await response.json()) as T;
    const error = await errorOf(response);
    if (error.status === 401) window.dispatchEvent(new Event(SIGNED_OUT));
    const delay = RETRY_DELAYS_MS[attempt];
    if (error.status !== 503 || delay === undefined) throw error;
    await new Promise((resolve) => setTimeout(resolve, delay));
  }
}

export function get<T>(path: string, params?: Params, signal?: AbortSignal): Promise<T> {
  return request(apiUrl(path, params), { signal });
}

export function post<T>(
  path: string,
  body?: unknown,
  headers?: Record<string, string>,
): Promise<T> {
  const init = { method: "POST", body: body === undefined ? undefined : JSON.stringify(body) };
  return request(apiUrl(path), init, { "Content-Type": "application/json", ...headers });
}

export function postBytes<T>(path: string, params: Params, blob: Blob): Promise<T> {
  return request(
    apiUrl(path, params),
    { method: "POST", body: blob },
    { "Content-Type": "application/octet-stream" },
  );
}

export function remove<T>(path: string): Promise<T> {
  return request(apiUrl(path), { method: "DELETE" });
}
