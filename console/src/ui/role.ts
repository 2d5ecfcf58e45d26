// Who is signed in. This only hides controls: the controller is what refuses.
import { createContext } from "preact";
import { useContext } from "preact/hooks";

const ROLES = ["viewer", "operator", "admin"] as const;
export type Role = (typeof ROLES)[number];

/** The answer of GET /whoami. */
export interface Identity {
  id: string;
  name: string;
  role: Role;
}

export const IdentityContext = createContext<Identity | undefined>(undefined);

export function can(identity: Identity | undefined, role: Role): boolean {
  return identity !== undefined && ROLES.indexOf(identity.role) >= ROLES.indexOf(role);
}

export function useCan(role: Role): boolean {
  return can(useContext(IdentityContext), role);
}
