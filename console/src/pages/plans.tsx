export function PlansPage({ kind }: { kind: "schedule" | "trigger" }) {
  return <div class="page">{kind}</div>;
}
