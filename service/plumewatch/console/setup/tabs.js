import { Heading, html } from "../lib/ui.js";

const TABS = { cameras: "Cameras", channels: "Channels", tokens: "Tokens" };

export const SetupHeading = ({ tab, children }) => html`
  <${Heading} title="Set-up">${children}<//>
  <nav class="tabs" aria-label="Set-up">
    ${Object.entries(TABS).map(([name, text]) => html`
      <a href="#/setup/${name}" aria-current=${name === tab ? "page" : undefined}>${text}</a>`)}
  </nav>`;
