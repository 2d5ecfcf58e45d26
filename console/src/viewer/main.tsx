// The script of an exported HTML file, which holds its profile in the element #profile.
import { render } from "preact";
import "../style/theme.css";
import "../style/base.css";
import { startTheme } from "../ui/theme";
import { Viewer, type Embedded } from "./viewer";

function readProfile(): Embedded | undefined {
  try {
    return JSON.parse(document.getElementById("profile")?.textContent ?? "") as Embedded;
  } catch {
    return undefined;
  }
}

startTheme();
const profile = readProfile();
render(
  profile ? (
    <Viewer {...profile} />
  ) : (
    <p class="page" role="alert">
      The profile in this file is damaged. Write it again with <code>sonde view</code>.
    </p>
  ),
  document.getElementById("app")!,
);
