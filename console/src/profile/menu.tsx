// A button that opens a panel, which Escape or a click elsewhere closes.
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

interface MenuProps {
  label: string;
  /** Called only while the panel is open. */
  children: (close: () => void) => ComponentChildren;
}

export function Menu({ label, children }: MenuProps) {
  const [open, setOpen] = useState(false);
  const box = useRef<HTMLDivElement>(null);
  const button = useRef<HTMLButtonElement>(null);
  const close = () => {
    setOpen(false);
    button.current?.focus();
  };
  useEffect(() => {
    if (!open) return;
    const listening = new AbortController();
    const { signal } = listening;
    const closeIfOutside = ({ target }: Event) => {
      if (!box.current?.contains(target as Node)) setOpen(false);
    };
    const closeOnEscape = ({ key }: KeyboardEvent) => {
      if (key === "Escape") close();
    };
    addEventListener("pointerdown", closeIfOutside, { signal });
    addEventListener("focusin", closeIfOutside, { signal });
    addEventListener("keydown", closeOnEscape, { signal });
    return () => {
      listening.abort();
    };
  }, [open]);
  return (
    <div class="profile-menu" ref={box}>
      <button
        type="button"
        ref={button}
        aria-expanded={open}
        onClick={() => {
          setOpen(!open);
        }}
      >
        {label} <span aria-hidden="true">▾</span>
      </button>
      {open && (
        <div class="profile-menu-panel" role="group" aria-label={label}>
          {children(close)}
        </div>
      )}
    </div>
  );
}
