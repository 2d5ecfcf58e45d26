// Sign-in by token or one-time link. The page keeps neither: the controller sets a cookie.
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { ApiError, get, post, SIGNED_OUT, toApiError } from "../api/client";
import { navigate, useRoute } from "../route";
import { Logo } from "../ui/icons";
import type { Identity } from "../ui/role";
import { Failure, Loading } from "../ui/states";
import { useTitle } from "../ui/title";
import "./sign_in.css";

type Standing = { identity: Identity } | { identity?: undefined; problem?: ApiError };

async function byCookie(): Promise<Standing> {
  try {
    return { identity: await get<Identity>("/whoami") };
  } catch (thrown) {
    const problem = toApiError(thrown);
    return problem.status === 401 ? {} : { problem };
  }
}

async function bySecret(secret: { token: string } | { code: string }): Promise<Standing> {
  try {
    await post<Identity>("/sign-in", secret);
  } catch (thrown) {
    return { problem: toApiError(thrown) };
  }
  const standing = await byCookie();
  if (standing.identity || standing.problem) return standing;
  return {
    problem: new ApiError(
      0,
      "the browser did not keep the sign-in; allow cookies for this site, and open it over HTTPS",
    ),
  };
}

// A link that was used before is no obstacle to someone who is still signed in.
async function byLink(code: string): Promise<Standing> {
  const standing = await bySecret({ code });
  if (standing.identity) return standing;
  const earlier = await byCookie();
  return earlier.identity ? earlier : standing;
}

function SignInForm({
  problem,
  onAnswer,
}: {
  problem?: ApiError;
  onAnswer: (standing: Standing) => void;
}) {
  const field = useRef<HTMLInputElement>(null);
  const [busy, setBusy] = useState(false);
  useTitle("Sign in");
  useEffect(() => field.current?.select(), [problem]);

  async function submit(event: Event) {
    event.preventDefault();
    setBusy(true);
    onAnswer(await bySecret({ token: field.current?.value.trim() ?? "" }));
    setBusy(false);
  }

  return (
    <main class="sign-in">
      <form class="card" onSubmit={(event) => void submit(event)}>
        <h1>
          <Logo size={22} /> Sign in to Sonde
        </h1>
        <label class="field">
          Token
          <input
            ref={field}
            class="mono"
            type="password"
            autocomplete="current-password"
            required
          />
        </label>
        {problem && <Failure error={problem} />}
        <button class="primary" disabled={busy}>
          Sign in
        </button>
      </form>
      <p class="muted">
        The first token is in <code>admin.token</code>, in the controller's data folder. An admin
        makes more with <code>sonde token create</code>.
      </p>
    </main>
  );
}

/** Shows the form in place of its children until the controller knows who this is. The route stays. */
export function SignInGate({ children }: { children: (identity: Identity) => ComponentChildren }) {
  const { path, params } = useRoute();
  const [standing, setStanding] = useState<Standing>();
  const started = useRef(false);
  const isLink = path[0] === "sign-in";

  useLayoutEffect(() => {
    const code = isLink ? params.get("code") : null;
    // Before any request, so that the code stays in neither the address bar nor the Back button.
    if (isLink)
      navigate(
        params.get("next")?.replace(/^[#/]*sign-in.*/, "") || "/fleet",
        {},
        { replace: true },
      );
    if (started.current && !code) return;
    started.current = true;
    setStanding(undefined);
    void (code ? byLink(code) : byCookie()).then(setStanding);
  }, [isLink]);

  useEffect(() => {
    const forget = () => setStanding((old) => (old?.identity ? {} : old));
    window.addEventListener(SIGNED_OUT, forget);
    return () => window.removeEventListener(SIGNED_OUT, forget);
  }, []);

  if (!standing || isLink) return <Loading />;
  if (standing.identity) return <>{children(standing.identity)}</>;
  return <SignInForm problem={standing.problem} onAnswer={setStanding} />;
}
