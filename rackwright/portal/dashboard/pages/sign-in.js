import * as api from "../api.js";
import { code, empty, field, form, h } from "../parts.js";

export function signIn(then) {
  const submit = async ({ user, password, project, domain }) => {
    await api.signIn(user.trim(), password, project.trim(), domain?.trim());
    then();
  };
  return h(
    "main.card.sign-in",
    {},
    h("h1", {}, "Rackwright"),
    form(
      submit,
      field("User", { name: "user", required: true, autocomplete: "username", autocapitalize: "none" }),
      field("Password", { name: "password", type: "password", required: true, autocomplete: "current-password" }),
      field("Project, if you are in several", { name: "project", autocapitalize: "none" }),
      api.atKeystone && field("Domain, if not the default", { name: "domain", autocapitalize: "none" }),
      h("button.primary", {}, "Sign in"),
    ),
    api.atKeystone ? empty("Use your Keystone account.") : empty("The first admin’s password is in ", code("clouds.yaml"), ", in the server’s state folder."),
  );
}
