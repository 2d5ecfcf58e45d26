// Asks before something that cannot be undone.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { ActionError, useAction } from "./use_action";

interface Props {
  title: string;
  /** The text of the button that does it. */
  verb: string;
  act: () => Promise<void>;
  onClose: () => void;
  children: ComponentChildren;
}

export function Confirm({ title, verb, act, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const action = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();
  const confirm = () => {
    action.run(() => act().then(close));
  };
  return (
    <dialog ref={dialog} class="confirm" aria-label={title} onClose={onClose}>
      <div class="stack">
        <h2>{title}</h2>
        {children}
        <ActionError action={action} failed="It did not work" />
        <div class="form-buttons">
          <button type="button" onClick={close}>
            Keep it
          </button>
          <button type="button" class="danger" disabled={action.busy} onClick={confirm}>
            {verb}
          </button>
        </div>
      </div>
    </dialog>
  );
}
