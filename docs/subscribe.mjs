// Print Plumewatch's alerts and faults, and miss none across a lost connection.
// Set TOKEN, and EVENTS_URL if the service is not at its default address.

const url = process.env.EVENTS_URL ?? "ws://127.0.0.1:8000/api/v1/events";
let since = "";
// These should call people. A muted alert and a drill without sirens have other types.
const ALARMS = ["alert.opened", "alert.escalated", "alert.reminder"];

function connect() {
  const socket = new WebSocket(url + since, ["bearer", process.env.TOKEN]);
  // `stats` comes every second, so silence means that the service is gone.
  const silence = setTimeout(retry, 10_000);
  function retry() {
    clearTimeout(silence);
    socket.onmessage = socket.onclose = socket.onerror = null;
    socket.close();
    console.error("Not connected");
    setTimeout(connect, 2000);
  }
  socket.onclose = socket.onerror = retry;
  socket.onmessage = (message) => {
    silence.refresh();
    const { seq, type, time, data } = JSON.parse(message.data);
    if (type === "stats") since = `?since=${data.last_seq}`;
    else console.log(time, ALARMS.includes(type) ? `ALARM ${type}` : type, JSON.stringify(data));
    if (seq && since) since = `?since=${seq}`;
  };
}

connect();
