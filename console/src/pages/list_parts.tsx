// What the pages that list things have in common.
import type { ComponentChildren } from "preact";
import type { ApiError } from "../api/client";
import { formatAgo, formatTime } from "../format";
import { href, useRoute } from "../route";
import { Failure, Loading } from "../ui/states";
import "./forms.css";

interface LoadedProps<T> {
  load: { data?: T; error?: ApiError; reload: () => void };
  children: (data: T) => ComponentChildren;
}

/** Shows no rows beside an error: they could be those of another filter. */
export function Loaded<T>({ load, children }: LoadedProps<T>) {
  if (load.error) return <Failure error={load.error} retry={load.reload} />;
  return load.data === undefined ? <Loading /> : <>{children(load.data)}</>;
}

interface TableProps {
  label: string;
  columns: string[];
  children: ComponentChildren;
}

/** On a narrow screen each row becomes a block, where a cell's `data-label` names it. */
export function ListTable({ label, columns, children }: TableProps) {
  return (
    <div class="card scroll-x">
      <table class="list-table" aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column} scope="col">
                {column}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

/** The cursor is in the URL, so the browser's Back goes to the page before. */
export function PageLinks({ next }: { next: string | null }) {
  const { path, params } = useRoute();
  const link = (cursor?: string) =>
    href(`/${path.join("/")}`, { ...Object.fromEntries(params), cursor });
  if (next === null && !params.has("cursor")) return null;
  const toTop = () => {
    scrollTo(0, 0);
  };
  return (
    <nav class="page-links" aria-label="Pages" onClick={toTop}>
      {params.has("cursor") && <a href={link()}>First page</a>}
      {next !== null && <a href={link(next)}>Next page</a>}
    </nav>
  );
}

export function Ago({ time }: { time: string }) {
  return (
    <time class="unbroken" dateTime={time} title={formatTime(time)}>
      {formatAgo(time)}
    </time>
  );
}
