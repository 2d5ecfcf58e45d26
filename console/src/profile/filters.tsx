// The controls that choose samples: by label, and by the functions in their stacks.
import { useEffect, useState } from "preact/hooks";
import { formatWeight } from "../format";
import { setParams } from "../route";
import type { LabelsAnswer } from "./labels";
import { Menu } from "./menu";
import { withLabels } from "./selector";
import { isFiltered, NO_FILTERS, NO_ZOOM, type View } from "./view";

interface FilterProps {
  name: "where" | "focus" | "ignore" | "hide";
  label: string;
  example: string;
  view: View;
}

/** Applies on Enter or on leaving the field, since half a selector is an error. */
function FilterInput({ name, label, example, view }: FilterProps) {
  const applied = view[name];
  const [draft, setDraft] = useState(applied);
  useEffect(() => {
    setDraft(applied);
  }, [applied]);
  return (
    <input
      type="text"
      class={`mono profile-${name}`}
      aria-label={label}
      placeholder={example}
      spellcheck={false}
      value={draft}
      onInput={(event) => {
        setDraft(event.currentTarget.value);
      }}
      onChange={(event) => {
        setParams({ [name]: event.currentTarget.value.trim() || undefined, ...(name === "hide" && NO_ZOOM) });
      }}
    />
  );
}

interface PickerProps {
  view: View;
  labels: LabelsAnswer | undefined;
}

function LabelPicker({ view, labels }: PickerProps) {
  if (!labels?.labels.length) return null;
  return (
    <select
      aria-label="Add a label filter"
      class="profile-picker"
      onChange={({ currentTarget }) => {
        const where = withLabels(view.where, [JSON.parse(currentTarget.value) as [string, string]]);
        currentTarget.value = "";
        setParams({ where });
      }}
    >
      <option value="" hidden>
        Label…
      </option>
      {labels.labels.map(({ key, values, omitted }) => (
        <optgroup key={key} label={key}>
          {values.map(({ value, total }) => (
            <option key={value} value={JSON.stringify([key, value])}>
              {`${key}=${value.length > 60 ? `${value.slice(0, 60)}…` : value} (${formatWeight(total, labels.unit)})`}
            </option>
          ))}
          {omitted > 0 && <option disabled>{omitted} lighter values: type one in the filter</option>}
        </optgroup>
      ))}
    </select>
  );
}

/** One list for each level, and one to add a level. */
function GroupPicker({ view, labels }: PickerProps) {
  const keys = [...new Set([...(labels?.labels.map(({ key }) => key) ?? []), ...view.by])];
  const unused = keys.filter((key) => !view.by.includes(key));
  const levels = unused.length > 0 ? [...view.by, ""] : view.by;
  return (
    <>
      {levels.map((chosen, level) => (
        <select
          key={level}
          class="profile-picker"
          aria-label={level === 0 ? "Group by" : `Then by (level ${level + 1})`}
          value={chosen}
          onChange={(event) => {
            const by = levels.map((key, at) => (at === level ? event.currentTarget.value : key));
            setParams({ by: by.filter(Boolean).join(",") || undefined, ...NO_ZOOM });
          }}
        >
          <option value="">{chosen === "" ? `${level === 0 ? "Group" : "Then"} by…` : "No grouping"}</option>
          {keys
            .filter((key) => key === chosen || unused.includes(key))
            .map((key) => (
              <option key={key} value={key} label={key === chosen ? `By ${key}` : key}>
                {key}
              </option>
            ))}
        </select>
      ))}
    </>
  );
}

export function ClearFilters() {
  return (
    <button
      type="button"
      class="quiet"
      onClick={() => {
        setParams(NO_FILTERS);
      }}
    >
      Clear filters
    </button>
  );
}

export function Filters({ view, labels }: PickerProps) {
  const patterns = [view.focus, view.ignore, view.hide].filter(Boolean).length;
  return (
    <>
      <FilterInput name="where" label="Filter by label" example="Filter: key=value, key=~regex" view={view} />
      <LabelPicker view={view} labels={labels} />
      <GroupPicker view={view} labels={labels} />
      <Menu label={patterns > 0 ? `Stacks (${patterns})` : "Stacks"}>
        {() => (
          <>
            <p>Keep only the stacks with a function that matches</p>
            <FilterInput name="focus" label="Focus" example="^serve" view={view} />
            <p>Leave out the stacks with one that matches</p>
            <FilterInput name="ignore" label="Ignore" example="epoll_wait" view={view} />
            <p>Take matching functions out of the stacks</p>
            <FilterInput name="hide" label="Hide" example="^std::" view={view} />
            <p class="muted">Each is a regular expression. Enter applies it.</p>
          </>
        )}
      </Menu>
      {isFiltered(view) && <ClearFilters />}
    </>
  );
}
