import "./styles/index.css";
import "./state/theme.js";

import { effect } from "@preact/signals";
import { render, type JSX } from "preact";

import { Login } from "./pages/login.js";
import { Shell } from "./shell.js";
import { resume, session } from "./state/session.js";
import { dismiss, Overlays } from "./ui/dialog.js";

function App(): JSX.Element {
  return (
    <>
      {session.value ? <Shell /> : <Login />}
      <Overlays />
    </>
  );
}

effect(() => {
  if (!session.value) dismiss();
});

void resume().then(() => render(<App />, document.getElementById("app") ?? document.body));
