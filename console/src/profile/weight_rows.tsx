// A short table of names with their weights, each of which can be picked.
import { useState } from "preact/hooks";
import { formatPercent, formatWeight } from "../format";

const FIRST_ROWS = 6;
const MORE_ROWS = 100;

export interface WeightRow {
  name: string;
  total: number;
  pick: (() => void) | undefined;
}

interface WeightRowsProps {
  title: string;
  rows: WeightRow[];
  /** What shares are of. */
  whole: number;
  unit: string;
}

export function WeightRows({ title, rows, whole, unit }: WeightRowsProps) {
  const [shown, setShown] = useState(FIRST_ROWS);
  return (
    <div>
      <table class="profile-rows" aria-label={title}>
        <thead>
          <tr>
            <th>{title}</th>
            <th class="number">Weight</th>
            <th class="number">Share</th>
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, shown).map(({ name, total, pick }, at) => (
            <tr key={at}>
              <td class="mono" title={name}>
                {pick ? (
                  <button type="button" onClick={pick}>
                    {name}
                  </button>
                ) : (
                  name
                )}
              </td>
              <td class="number">{formatWeight(total, unit)}</td>
              <td class="number">{formatPercent(whole > 0 ? total / whole : 0)}</td>
            </tr>
          ))}
          {rows.length === 0 && (
            <tr>
              <td class="muted" colSpan={3}>
                None
              </td>
            </tr>
          )}
        </tbody>
      </table>
      {rows.length > shown && (
        <button
          type="button"
          class="quiet"
          onClick={() => {
            setShown(shown + MORE_ROWS);
          }}
        >
          Show more ({rows.length - shown} hidden)
        </button>
      )}
    </div>
  );
}
