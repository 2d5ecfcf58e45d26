// A session: what was recorded, how far it has come, and its profile.
import { useState } from "preact/hooks";
import type { Session } from "../api/sessions";
import { SessionProgress } from "../pages/session_progress";
import { href, useRoute } from "../route";
import { Empty, Failure, Loading } from "../ui/states";
import { ProfileView } from "./profile_view";
import { SessionHeader } from "./session_header";
import { hasResult, useSession } from "./use_session";
import { viewOf } from "./view";
import "./profile.css";

function NoWindows({ session }: { session: Session }) {
  if (!session.ended) {
    return (
      <Empty title={session.state === "pending" ? "Waiting for agents to start" : "Recording"}>
        The flame graph appears with the first window, at most 10 seconds into the recording, and grows
        with each one after it. The session goes on if you leave this page.
      </Empty>
    );
  }
  return (
    <Empty title={session.failed ? "This session has no result" : "Nothing was recorded"}>
      {session.reason !== "" && <p>{session.reason}</p>}
      <p>
        Each agent gives its reason above. Check in the <a href={href("/fleet")}>fleet</a> that the agents
        are online and the process is running, and then start another session.
      </p>
    </Empty>
  );
}

function Page({ id }: { id: string }) {
  const view = viewOf(useRoute().params);
  const { data, error, reload } = useSession(id);
  const [zoomDepth, setZoomDepth] = useState(0);
  if (error?.status === 404) {
    return (
      <Empty title="No such session">
        The link may be wrong, or retention has deleted the session. Look for it in the{" "}
        <a href={href("/sessions")}>history</a>.
      </Empty>
    );
  }
  if (!data) return error ? <Failure error={error} retry={reload} /> : <Loading />;
  const { session } = data;
  // A link can name a path that the tree lacks. Then the graph stops short, and so must an export.
  const drawn = { ...view, zoom: view.zoom.slice(0, zoomDepth) };
  return (
    <>
      <SessionHeader session={session} view={hasResult(session) ? drawn : undefined} />
      {error && <Failure error={error} retry={reload} />}
      <SessionProgress session={session} reload={reload} />
      {hasResult(session) ? (
        <ProfileView followed={data} view={view} reload={reload} onZoomDepth={setZoomDepth} />
      ) : (
        <NoWindows session={session} />
      )}
    </>
  );
}

export function SessionPage({ id }: { id: string }) {
  // With the key, nothing of one session is shown for the next.
  return (
    <div class="page profile-page">
      <Page key={id} id={id} />
    </div>
  );
}
