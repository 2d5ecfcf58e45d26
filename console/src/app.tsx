import { get } from "./api/client";
import { AuditPage } from "./pages/audit";
import { NewSessionPage } from "./pages/new_session";
import { PlansPage } from "./pages/plans";
import { SessionsPage } from "./pages/sessions";
import { TokensPage } from "./pages/tokens";
import { SessionPage } from "./profile/session_page";
import { useRoute } from "./route";
import { IdentityContext, type Identity } from "./ui/role";
import { useLoad } from "./ui/use_load";

export function App() {
  const [page, id] = useRoute().path;
  const { data } = useLoad(() => get<Identity>("/whoami"), []);
  return (
    <IdentityContext.Provider value={data}>
      {page === "new" && <NewSessionPage />}
      {page === "sessions" && (id ? <SessionPage id={id} /> : <SessionsPage />)}
      {page === "schedules" && <PlansPage kind="schedule" />}
      {page === "triggers" && <PlansPage kind="trigger" />}
      {page === "tokens" && <TokensPage />}
      {page === "audit" && <AuditPage />}
    </IdentityContext.Provider>
  );
}
