import "./style/theme.css";
import "./style/base.css";
import { render } from "preact";
import { App } from "./app";
import { startTheme } from "./ui/theme";

startTheme();
render(<App />, document.body);
