// Links to the current view as a file, in each format.
import { apiUrl } from "../api/client";
import { sessionPath } from "../api/sessions";
import { narrowTo } from "./call_site";
import { Menu } from "./menu";
import { isFiltered, treeParams, type View } from "./view";

const FORMATS = [
  { format: "html", name: "HTML", use: "One page that opens anywhere" },
  { format: "pprof", name: "pprof", use: "For go tool pprof" },
  { format: "speedscope", name: "speedscope", use: "For speedscope" },
  { format: "folded", name: "Folded", use: "Text, a line for each stack" },
  { format: "sonde", name: "Sonde", use: "For sonde top, diff and check" },
];

export function ExportMenu({ id, view }: { id: string; view: View }) {
  const zoom = narrowTo(view, view.zoom);
  const params = { ...treeParams(view), ...(zoom.whole ? zoom.params : {}) };
  const applied = [
    isFiltered(view) && "filtered",
    view.by.length > 0 && "grouped",
    view.invert && "inverted",
    view.zoom.length > 0 && zoom.whole && "zoomed",
  ].filter(Boolean);
  return (
    <Menu label="Export">
      {(close) => (
        <>
          {FORMATS.map(({ format, name, use }) => (
            <a
              key={format}
              class="profile-choice"
              aria-label={name}
              href={apiUrl(`${sessionPath(id)}/profile`, { ...params, format })}
              download
              onClick={close}
            >
              <span>{name}</span> <span class="muted">{use}</span>
            </a>
          ))}
          <p class="muted">
            {applied.length > 0 ? `As shown: ${applied.join(", ")}.` : "The whole profile."}
            {!zoom.whole && " The zoom is not applied."}
            {view.base !== "" && " This session only, not the comparison."}
          </p>
        </>
      )}
    </Menu>
  );
}
