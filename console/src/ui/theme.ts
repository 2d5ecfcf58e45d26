// Light or dark: as the system says, until the user chooses the other.

type Theme = "light" | "dark";

const KEY = "sonde-theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let chosen: Theme | undefined;

function systemTheme(): Theme {
  return prefersDark.matches ? "dark" : "light";
}

function apply(): void {
  document.documentElement.dataset.theme = chosen ?? systemTheme();
  window.dispatchEvent(new Event("themechange"));
}

export function startTheme(): void {
  try {
    const stored = localStorage.getItem(KEY);
    if (stored === "light" || stored === "dark") chosen = stored;
  } catch {
    // Storage is off: follow the system.
  }
  prefersDark.addEventListener("change", apply);
  apply();
}

/** Switching back to the system's theme follows the system again. */
export function toggleTheme(): void {
  const next = (chosen ?? systemTheme()) === "dark" ? "light" : "dark";
  chosen = next === systemTheme() ? undefined : next;
  try {
    if (chosen) localStorage.setItem(KEY, chosen);
    else localStorage.removeItem(KEY);
  } catch {
    // Storage is off: the choice lasts as long as the page.
  }
  apply();
}
