// The frame around the pages, and the choice of page by the URL's fragment.

import * as api from "./api.js";
import { drift } from "./pages/drift.js";
import { events } from "./pages/events.js";
import { fit } from "./pages/fit.js";
import { fleet } from "./pages/fleet.js";
import { job, jobs } from "./pages/jobs.js";
import { machine } from "./pages/machine.js";
import { overview } from "./pages/overview.js";
import { server, servers } from "./pages/servers.js";
import { signIn } from "./pages/sign-in.js";
import { empty, h } from "./parts.js";

// Each has its title, its page, and perhaps a page for one thing by name.
const PAGES = new Map([
  ["", ["Overview", overview]],
  ["machines", ["Machines", fleet, machine]],
  ["servers", ["Servers", servers, server]],
  ["fit", ["Would it fit?", fit]],
  ["jobs", ["State jobs", jobs, job]],
  ["drift", ["Drift", drift]],
  ["events", ["Events", events]],
]);
const THEME = "rackwright.theme";

function show({ moveFocus }) {
  if (!api.session()) {
    document.title = "Sign in · Rackwright";
    document.body.replaceChildren(signIn(() => show({ moveFocus: true })));
    document.querySelector("input").focus();
    return;
  }
  const [place, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [key, spelled] = place.split("/");
  const [title, list, one] = PAGES.get(key) ?? ["No such page", () => empty("Choose one above.")];
  const name = one && spelled && decoded(spelled);
  const heading = h("h1", { tabindex: -1 }, name || title);
  const retitle = (text) => (document.title = `${(heading.textContent = text)} · Rackwright`);
  retitle(name || title);
  const content = name ? one(name, retitle) : list(new URLSearchParams(query));
  document.body.replaceChildren(header(key, heading), h("main", {}, heading, h("div.notice", { role: "status" }), content));
  if (moveFocus) {
    heading.focus();
    scrollTo(0, 0);
  }
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function header(current, heading) {
  const { user, project } = api.session();
  const links = [...PAGES].map(([key, [title]]) => h("a", { href: `#/${key}`, "aria-current": key === current && "page" }, title));
  return h(
    "header",
    {},
    h("button.skip", { onclick: () => heading.focus() }, "Skip to the content"),
    h("strong", {}, "Rackwright"),
    h("nav", { "aria-label": "Pages" }, links),
    h(
      "div.account",
      {},
      h("span", {}, project && project !== user ? `${user} in ${project}` : user),
      h("button", { onclick: switchTheme }, "Light or dark"),
      h("button", { onclick: api.signOut }, "Sign out"),
    ),
  );
}

function switchTheme() {
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  localStorage.setItem(THEME, (localStorage.getItem(THEME) ?? usual) === "dark" ? "light" : "dark");
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

addEventListener("hashchange", () => show({ moveFocus: true }));
addEventListener("signedout", () => show({ moveFocus: true }));
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});
applyTheme();
show({ moveFocus: false });
