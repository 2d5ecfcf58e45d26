// The few pictures of the console. Each stands beside text or in a labelled button.

export function Logo({ size }: { size: number }) {
  return (
    <svg width={size} height={size} viewBox="0 0 16 16" aria-hidden="true">
      <rect y="1" width="16" height="4" rx="1" fill="#d9480f" />
      <rect y="6" width="11" height="4" rx="1" fill="#f08c00" />
      <rect y="11" width="6" height="4" rx="1" fill="#fab005" />
    </svg>
  );
}

export function ThemeIcon() {
  return (
    <svg width="16" height="16" viewBox="0 0 16 16" aria-hidden="true">
      <circle cx="8" cy="8" r="6.25" fill="none" stroke="currentColor" stroke-width="1.5" />
      <path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" />
    </svg>
  );
}
