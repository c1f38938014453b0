// What is asked for each kind of channel, and the API's fields that the answers make.

const url = (label, placeholder, name = "url") => ({ name, label, placeholder, required: true });
const LOGIN = [
  { name: "username", label: "Username" },
  { name: "password", label: "Password", type: "password", autocomplete: "new-password" },
];
const CERTIFICATE = { name: "ca_certificate", label: "Its own certificate, as PEM text", as: "textarea" };
const escaped = (text) => encodeURIComponent(text.trim());
const apprise = (url) => ({ kind: "apprise", url });

/** A kind without `settings` is one of the API's own, and its fields are sent as they are. */
export const KINDS = {
  mail: {
    title: "Mail",
    fields: [
      { name: "to", label: "To", type: "email", required: true, hint: "One address. Add a channel for each person." },
      { name: "from", label: "From", type: "email", required: true },
      { ...url("Mail server", "smtp.example.org", "server"), pattern: "[^\\/?@]+", hint: "With :port after it, if that is not the usual one." },
      { name: "mode", label: "Encryption", options: { starttls: "STARTTLS, port 587", ssl: "TLS, port 465", insecure: "None, port 25" } },
      ...LOGIN,
    ],
    settings({ to, from, server, mode = "starttls", username, password = "" }) {
      // Not in the query, where Apprise would decode a password twice.
      const login = username ? `${escaped(username)}:${encodeURIComponent(password)}@` : "";
      const host = server.trim();
      // Without `smtp`, Apprise would choose the server by the sender's address.
      const query = new URLSearchParams({ smtp: host.replace(/:\d+$/, ""), to, from, mode });
      return apprise(`mailto${mode === "insecure" ? "" : "s"}://${login}${host}?${query}`);
    },
  },
  ntfy: {
    title: "Phone, by ntfy",
    fields: [
      url("Server", "https://ntfy.sh", "server"),
      { name: "topic", label: "Topic", required: true, hint: "Whoever knows it sees the snapshots, so make it long." },
    ],
    settings({ server, topic }) {
      const host = server.trim().replace(/^https?:\/\/|\/$/g, "");
      return apprise(`ntfy${server.trim().startsWith("http://") ? "" : "s"}://${host}/${escaped(topic)}`);
    },
  },
  telegram: {
    title: "Telegram",
    fields: [
      { name: "bot", label: "Bot token", type: "password", autocomplete: "new-password", required: true, hint: "From @BotFather." },
      { name: "chat", label: "Chat id", required: true },
    ],
    settings: ({ bot, chat }) => apprise(`tgram://${bot.trim()}/${escaped(chat)}`),
  },
  apprise: {
    title: "Slack, Teams, SMS and others, by Apprise",
    fields: [{ ...url("Apprise URL", "slack://…"), hint: "Apprise's docs have the URL for each service." }],
  },
  relay: {
    title: "Siren, by an HTTP relay",
    fields: [
      url("URL that switches it on", "http://192.168.1.50/relay/0?turn=on", "on_url"),
      url("URL that switches it off", "http://192.168.1.50/relay/0?turn=off", "off_url"),
      { name: "method", label: "Method", options: { GET: "GET", POST: "POST", PUT: "PUT" } },
      ...LOGIN,
    ],
  },
  mqtt: {
    title: "Home Assistant, or any MQTT broker",
    fields: [url("Broker", "mqtt://192.168.1.20"), ...LOGIN, { name: "topic", label: "Topic", placeholder: "plumewatch" }, CERTIFICATE],
  },
  webhook: { title: "Webhook", fields: [url("URL", "https://example.org/hook"), ...LOGIN, CERTIFICATE] },
};
