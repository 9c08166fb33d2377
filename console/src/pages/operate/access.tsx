import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { Page } from "../../ui/controls.js";
import { Keys } from "./keys.js";
import { Users } from "./users.js";

export function Access(): JSX.Element {
  const [drops, setDrops] = useState(0);
  return (
    <Page title="Users and keys" about="Give people passwords, and programs keys.">
      <Users onDrop={() => setDrops(drops + 1)} />
      <Keys key={drops} />
    </Page>
  );
}
