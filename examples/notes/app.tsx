/** The whole page. It talks to Entail, and to the identity provider for its tokens. */
import { relation, type RowOf } from "entaildb";
import { EntailProvider, useGraph, useLiveQuery } from "entaildb/react";
import { type ReactElement, StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";

/** Filled in by serve.js. */
declare const ENTAIL: { url: string; graph: string };

const Note = relation("note", { owner: "string", id: "string", text: "string" });
const Share = relation("share", { owner: "string", id: "string", reader: "string" });
const Visible = relation("visible", { reader: "string", owner: "string", id: "string", text: "string" });

/** With a real provider, this is its SDK's call for the current access token. */
async function fetchToken(user: string): Promise<string> {
  const response = await fetch("/token", { method: "POST", body: user });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

function Ask({ label, onAnswer }: { label: string; onAnswer: (text: string) => unknown }): ReactElement {
  const [text, setText] = useState("");
  const [failure, setFailure] = useState("");
  const submit = async (): Promise<void> => {
    await onAnswer(text.trim());
    setText("");
    setFailure("");
  };
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        submit().catch((error: Error) => setFailure(error.message));
      }}
    >
      <input aria-label={label} required value={text} onChange={(event) => setText(event.target.value)} />
      <button>{label}</button>
      {failure && <p role="alert">{failure}</p>}
    </form>
  );
}

/** Every note of the user makes the same query, and they share one subscription. */
function Sharing({ owner, id }: { owner: string; id: string }): ReactElement {
  const graph = useGraph();
  const shares = useLiveQuery(Share.match({ owner })).rows.filter((share) => share.id === id);
  return (
    <>
      {shares.map((share) => (
        <button key={share.reader} onClick={() => graph.delete(Share, share)}>
          Unshare with {share.reader}
        </button>
      ))}
      <Ask label="Share with" onAnswer={(reader) => graph.insert(Share, { owner, id, reader })} />
    </>
  );
}

function Card({ note: { reader, owner, id, text } }: { note: RowOf<typeof Visible> }): ReactElement {
  return (
    <li>
      <h2>{text}</h2>
      {owner === reader ? <Sharing owner={owner} id={id} /> : <p>From {owner}</p>}
    </li>
  );
}

function Notes({ user }: { user: string }): ReactElement {
  const graph = useGraph();
  const { rows, loading, stale, error } = useLiveQuery(Visible.match({ reader: user }));
  return (
    <>
      <p role="status">{error?.message ?? (loading ? "Loading" : stale ? "Reconnecting" : "Live")}</p>
      <Ask label="Add a note" onAnswer={(text) => graph.insert(Note, { owner: user, id: crypto.randomUUID(), text })} />
      <ul>
        {rows.map((note) => (
          <Card key={JSON.stringify([note.owner, note.id])} note={note} />
        ))}
      </ul>
    </>
  );
}

function App(): ReactElement {
  const [user, setUser] = useState("");
  if (!user) return <Ask label="Log in" onAnswer={setUser} />;
  return (
    <EntailProvider key={user} {...ENTAIL} token={() => fetchToken(user)}>
      <button onClick={() => setUser("")}>Log out {user}</button>
      <Notes user={user} />
    </EntailProvider>
  );
}

createRoot(document.querySelector("main") as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
