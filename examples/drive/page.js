const program = ".subscribe files ?visible($user, File, Name, Modified:desc), limit(20)";
const user = new URLSearchParams(location.search).get("user") ?? "bob";
const status = document.getElementById("status");
const rows = new Map();

// A delta is a set of rows, so the page keeps the order itself.
function show(retracted, inserted) {
  for (const row of retracted) rows.delete(JSON.stringify(row));
  for (const row of inserted) rows.set(JSON.stringify(row), row);
  const items = [...rows.values()].sort((a, b) => b[3] - a[3]).map(([, , name, modified]) => {
    const item = document.createElement("li");
    item.textContent = `${name} (${new Date(modified).toLocaleDateString()})`;
    return item;
  });
  document.getElementById("files").replaceChildren(...items);
  status.textContent = `Live, as ${user}`;
}

const response = await fetch(`/session?${new URLSearchParams({ user })}`, { method: "POST" });
if (response.ok) {
  const { url, key } = await response.json();
  const socket = new WebSocket(url);
  socket.onopen = () => {
    socket.send(JSON.stringify({ type: "authenticate", api_key: key }));
    socket.send(JSON.stringify({ type: "execute", program, params: { user } }));
    setInterval(() => socket.send(JSON.stringify({ type: "ping" })), 60000);
  };
  socket.onmessage = ({ data }) => {
    const frame = JSON.parse(data);
    if (frame.type === "result") show([], frame.rows);
    else if (frame.type === "subscription_delta") show(frame.retracted, frame.inserted);
    else if (frame.message) status.textContent = frame.message;
  };
  socket.onclose = () => {
    show([...rows.values()], []);
    status.textContent = "Not connected. Check that http.cors_origins lists this page, and load it again.";
  };
} else {
  status.textContent = `There is no user ${user}.`;
}
