// Picks the page for the route and the role.
import { useEffect, useLayoutEffect } from "preact/hooks";
import { AgentPage } from "./pages/agent";
import { AuditPage } from "./pages/audit";
import { FleetPage } from "./pages/fleet";
import { NewSessionPage } from "./pages/new_session";
import { PlansPage } from "./pages/plans";
import { SessionsPage } from "./pages/sessions";
import { SignInGate } from "./pages/sign_in";
import { TokensPage } from "./pages/tokens";
import { SessionPage } from "./profile/session_page";
import { href, useRoute } from "./route";
import { ErrorBoundary, Frame, SECTIONS, type Section } from "./ui/frame";
import { can, IdentityContext, type Identity } from "./ui/role";
import { Empty } from "./ui/states";
import { useTitle } from "./ui/title";

const NEW_SESSION: Section = { title: "New session", role: "operator" };

function pageOf([first = "fleet", id, ...rest]: string[]) {
  if (rest.length > 0) return undefined;
  if (id !== undefined) {
    if (first === "agents") return <AgentPage id={id} />;
    return first === "sessions" ? <SessionPage id={id} /> : undefined;
  }
  switch (first) {
    case "fleet":
      return <FleetPage />;
    case "new":
      return <NewSessionPage />;
    case "sessions":
      return <SessionsPage />;
    case "schedules":
      return <PlansPage kind="schedule" />;
    case "triggers":
      return <PlansPage kind="trigger" />;
    case "tokens":
      return <TokensPage />;
    case "audit":
      return <AuditPage />;
  }
}

function DeadEnd({ title, advice }: { title: string; advice: string }) {
  return (
    <div class="page">
      <Empty title={title}>
        <p>{advice}</p>
        <a href={href("/fleet")}>Go to the fleet</a>
      </Empty>
    </div>
  );
}

function Page({ path, identity }: { path: string[]; identity: Identity }) {
  const [first = "fleet", id] = path;
  const section = first === "new" ? NEW_SESSION : SECTIONS.get(first);
  const page = pageOf(path);
  const title = first === "sessions" && id ? `Session ${id}` : section?.title;
  useTitle(page ? title : "No such page");
  useLayoutEffect(() => scrollTo(0, 0), []);
  // The link that led here may be gone, and the keyboard's place with it.
  useEffect(() => {
    if (document.activeElement === document.body)
      document.querySelector("main")?.focus({ preventScroll: true });
  }, []);

  if (!page)
    return <DeadEnd title="There is no such page" advice="The link may have been cut short." />;
  if (section && !can(identity, section.role)) {
    return (
      <DeadEnd
        title={`This page takes an ${section.role}`}
        advice={`Your role is ${identity.role}. Ask an admin for another token, and sign in with that.`}
      />
    );
  }
  return page;
}

export function App() {
  const { path } = useRoute();
  const first = path[0] ?? "fleet";
  return (
    <SignInGate>
      {(identity) => (
        <IdentityContext.Provider value={identity}>
          <Frame identity={identity} section={first === "agents" ? "fleet" : first}>
            {/* The key keeps one session's or agent's data from showing under another's name. */}
            <ErrorBoundary key={path.join("/")}>
              <Page path={path} identity={identity} />
            </ErrorBoundary>
          </Frame>
        </IdentityContext.Provider>
      )}
    </SignInGate>
  );
}
