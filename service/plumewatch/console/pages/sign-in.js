import { useAction, useForm } from "../lib/hooks.js";
import { signIn } from "../lib/live.js";
import { Field, html, Outcome } from "../lib/ui.js";

export function SignIn({ error }) {
  const [form, action] = [useForm({ token: "" }), useAction()];
  const submit = action.on(async () => {
    const token = form.values.token.trim();
    const wrong = new Error("This token is wrong, or has been revoked");
    if (!/^[!-~]+$/.test(token)) throw wrong;
    await signIn(token).catch((refusal) => Promise.reject(refusal.status === 401 ? wrong : refusal));
  });
  return html`
    <main class="sign-in">
      <form class="card" onSubmit=${submit}>
        <h1 class="brand"><img src="console/icon.svg" alt="" />Plumewatch</h1>
        <${Field} label="Token" type="password" autocomplete="current-password" required autofocus
          ...${form.bind("token")} />
        <${Outcome} of=${action.error ? action : { error }} />
        <button class="main">Sign in</button>
        <p class="dim">
          Ask an admin for a token. On the machine that runs Plumewatch,${" "}
          <code>plumewatch sign-in</code> prints a link that needs none.
        </p>
      </form>
    </main>`;
}
