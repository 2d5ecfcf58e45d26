export function SessionPage({ id }: { id: string }) {
  return <div class="page">{id}</div>;
}
