// Tokens and the audit log, as docs/security.md describes them.
import { get, post } from "./client";

export interface Token {
  id: string;
  role: "agent" | "viewer" | "operator" | "admin";
  name: string;
  state: "active" | "used up" | "expired" | "revoked";
  created: string;
  expires: string | null;
  last_used: string | null;
  uses: number;
  max_uses: number | null;
  labels: Record<string, string>;
}

export interface NewToken extends Token {
  token: string;
}

export interface AuditEntry {
  time: string;
  token_id: string;
  token_name: string;
  address: string;
  action: string;
  object: string;
  summary: string;
  status: number | null;
}

export const listTokens = (cursor: string | undefined, signal: AbortSignal) =>
  get<{ tokens: Token[]; next: string | null }>("/tokens", { cursor }, signal);

export const createToken = (request: object) => post<NewToken>("/tokens", request);

export const revokeToken = (id: string, agents: boolean) =>
  post<Token>(`/tokens/${encodeURIComponent(id)}/revoke`, agents ? { agents } : {});

export const listAudit = (params: Record<string, string | undefined>, signal: AbortSignal) =>
  get<{ audit: AuditEntry[]; next: string | null }>("/audit", params, signal);
