// The frame around every page, and which page an address means.

import { useEffect, useRef, useState } from "./vendor/hooks.js";
import { render } from "./vendor/preact.js";
import { startAttention } from "./lib/attention.js";
import { live, may, signIn, start, useLive } from "./lib/live.js";
import { Empty, Heading, html, Icon } from "./lib/ui.js";
import { AlertPage } from "./pages/alert.js";
import { CameraPage } from "./pages/camera.js";
import { HeldBack } from "./pages/held-back.js";
import { History } from "./pages/history.js";
import { LookAlikes } from "./pages/look-alikes.js";
import { SignIn } from "./pages/sign-in.js";
import { setTheme, System } from "./pages/system.js";
import { Wall } from "./pages/wall.js";
import { Notices, Urgent } from "./parts/banners.js";
import { CameraSettings } from "./setup/camera.js";
import { Cameras } from "./setup/cameras.js";
import { ChannelPage } from "./setup/channel.js";
import { Channels } from "./setup/channels.js";
import { NewCamera } from "./setup/connection.js";
import { Import } from "./setup/import.js";
import { Tokens } from "./setup/tokens.js";

// An id is hex alone, so that a link cannot steer a request to another route.
const ROUTES = [
  ["", "wall", Wall],
  ["cameras/(?<camera>ID)", "wall", CameraPage],
  ["alerts/(?<id>ID)", "history", AlertPage],
  ["history", "history", History],
  ["history/held-back", "history", HeldBack],
  ["history/look-alikes", "history", LookAlikes],
  ["setup/cameras", "setup", Cameras],
  ["setup/cameras/new", "setup", NewCamera],
  ["setup/cameras/(?<camera>ID)", "setup", CameraSettings],
  ["setup/import", "setup", Import],
  ["setup/channels", "setup", Channels],
  ["setup/channels/(new|(?<id>ID))", "setup", ChannelPage],
  ["setup/tokens", "setup", Tokens],
  ["system", "system", System],
];
const SECTIONS = [
  ["wall", "#/", "Wall"],
  ["history", "#/history", "History"],
  ["setup", "#/setup/cameras", "Set-up"],
  ["system", "#/system", "System"],
];

const Missing = ({ title }) => html`
  <${Heading} title=${title} back="#/" />
  <${Empty} icon="fault" title="There is nothing to show here"><a href="#/">To the wall</a><//>`;

/** The section of the navigation, and the page. */
function route(path, parameters) {
  for (const [pattern, section, Page] of ROUTES) {
    const found = path.match(`^${pattern.replace("ID", "[0-9a-f]+")}$`);
    if (!found) continue;
    const { id, camera: cameraId } = found.groups ?? {};
    const camera = live.cameras?.find((camera) => camera.id === cameraId);
    if (section === "setup" && !may("admin")) return [null, html`<${Missing} title="Set-up is for admins" />`];
    if (cameraId && !camera) return [section, html`<${Missing} title="No such camera" />`];
    return [section, html`<${Page} key=${path} id=${id} camera=${camera} parameters=${parameters} />`];
  }
  return [null, html`<${Missing} title="No such page" />`];
}

function App({ firstError }) {
  const { me, cameras, stats } = useLive();
  const [[hash, setHash], [error, setError]] = [useState(location.hash), useState(firstError)];
  const main = useRef();
  useEffect(() => {
    addEventListener("hashchange", async () => {
      setError(await redeemCode());
      setHash(location.hash);
    });
    setHash(location.hash);
  }, []);
  const [path, query] = hash.replace(/^#\/?/, "").split("?");
  useEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [path]);

  if (me === null) return html`<header class="top"><${Urgent} /></header><${SignIn} error=${error} />`;
  const [section, page] = route(path, new URLSearchParams(query));
  return html`
    <header class="top">
      <div class="bar">
        <a class="brand" href="#/"><img src="console/icon.svg" alt="" />Plumewatch</a>
        <nav aria-label="Main">
          ${SECTIONS.filter(([name]) => name !== "setup" || may("admin")).map(([name, href, text]) => html`
            <a href=${href} aria-current=${name === section ? "page" : undefined}><${Icon} name=${name} />${text}</a>`)}
        </nav>
        <span class="who">${me?.name}</span>
      </div>
      <${Urgent} path=${path} />
    </header>
    <${Notices} path=${path} />
    <main ref=${main} class=${path === "" ? "full" : ""} tabindex="-1">
      ${cameras && stats ? page : html`<${Heading} title="Connecting" />`}
    </main>`;
}

/** Sign in with the code in the address, if there is one. Gives the error if that fails. */
async function redeemCode() {
  const [, code] = location.hash.match(/^#code=([\w-]+)/) ?? [];
  if (!code) return null;
  history.replaceState(null, "", "#/");
  return signIn(code).catch((error) =>
    error.status === 401 ? new Error("This link has been used, or is over 15 minutes old") : error,
  );
}

setTheme();
startAttention();
const firstError = await redeemCode();
start();
render(html`<${App} firstError=${firstError} />`, document.getElementById("app"));
