export function NewSessionPage() {
  return <div class="page">New session</div>;
}
