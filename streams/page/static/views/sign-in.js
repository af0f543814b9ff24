import { signIn, token } from "../api.js";
import { Notice } from "../parts.js";
import { html } from "../ui.js";

export function SignIn() {
  const submit = (event) => {
    event.preventDefault();
    signIn(event.target.querySelector("input").value.trim());
  };
  // The field has no name, so that no browser could put the token in a URL.
  return html`
    <form class="panel sign-in" onSubmit=${submit}>
      <h1 class="logo"><img src="static/logo.svg" alt="" />Sign in to kubefold</h1>
      ${token() && html`<${Notice} color="red">The token is not accepted. It may have expired, or been changed.<//>`}
      <label>Token <input type="password" required autofocus autocomplete="off" pattern="\\s*[!-~]+\\s*" /></label>
      <button class="primary">Sign in</button>
      <h2>To see your team's jobs</h2>
      <p>Paste a token of your Kubernetes cluster. You will see the namespaces in which it may list jobs. This prints one:</p>
      <pre>kubectl create token SERVICE_ACCOUNT -n NAMESPACE</pre>
      <p class="dim">That works where kubefold runs with <code>--auth kubernetes</code>, as the Helm chart's archiver does.</p>
      <h2>To see everything</h2>
      <p>Paste the operator's token: the text of kubefold's <code>--web-token-file</code>.</p>
      <p class="dim">The token is kept in this tab, until you close it or sign out.</p>
    </form>`;
}
