// What pages are made of. Text only ever becomes text nodes, and the content policy refuses HTML from strings.

export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) if (child !== false && child != null) element.append(child);
  return element;
}

export const link = (page, name, text = name) => h("a", { href: `#/${page}/${encodeURIComponent(name)}` }, text);
export const code = (text) => h("code", {}, text);
export const empty = (...words) => h("p.empty", {}, words);
export const section = (title, ...content) => h("section.card", {}, h("h2", {}, title), content);
export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
// After a model or a count, unless these are whole cards.
export const unit = (gpus) => (gpus.resource_class === "PGPU" ? "" : ` (${gpus.resource_class})`);
export const problem = (error) => h("p.problem", { role: "alert" }, error.message);

export function size(bytes) {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

export function moment(instant) {
  if (!instant) return null;
  const text = new Date(instant).toLocaleString("sv"); // The one locale that writes ISO dates.
  return h("time", { datetime: instant }, text);
}

const TONES = {
  good: /^(ready|active|succeeded|free|converged)$/i,
  bad: /fail|error|trouble|down|lost|missing|quarantined|interrupted|expired|silent/i,
  warn: /drift|warning|off duty|queued|cancelled|skipped|shutoff|withheld|changed/i,
  busy: /ing$|build|full|held|wait/i,
};
export const tone = (word) => Object.keys(TONES).find((name) => TONES[name].test(word)) ?? "plain";
export const badge = (word, text = word.toLowerCase()) => h(`span.badge.${tone(word)}`, {}, text);

export function table(headings, rows, whenEmpty) {
  if (!rows.length) return whenEmpty;
  const cells = (row) => row.map((cell, index) => h("td", { "data-label": headings[index] }, h("div", {}, cell ?? "–")));
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, cells(row)))),
  );
}

export function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value);
  return h("dl", {}, given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

// Parts are [tone, amount], of a whole.
export function bar(whole, ...parts) {
  const pieces = parts.map(([kind, amount]) => {
    const piece = h(`span.${kind}`);
    piece.style.width = `${whole ? (100 * amount) / whole : 0}%`;
    return piece;
  });
  return h("span.bar", { "aria-hidden": "true" }, pieces);
}

export function field(label, attributes, ...options) {
  return h("label", {}, h("span", {}, label), h(options.length ? "select" : "input", attributes, options));
}

export function form(submit, ...content) {
  const outcome = h("div.outcome");
  const onsubmit = async (event) => {
    event.preventDefault();
    outcome.replaceChildren();
    try {
      await submit(Object.fromEntries(new FormData(event.target, event.submitter)));
    } catch (error) {
      outcome.replaceChildren(problem(error));
    }
  };
  return h("form", { onsubmit }, content, outcome);
}

// A screen reader says such a region again whenever it is written.
export function announce(region, ...content) {
  if (region && region.textContent !== content.map((each) => each.textContent).join("")) region.replaceChildren(...content);
}

export const tell = (...content) => announce(document.querySelector(".notice"), ...content);

const underWay = new Set(); // Buttons are drawn anew while their actions run.

// A button that does something. With a `question`, only after a yes.
export function action(label, act, question) {
  const onclick = async () => {
    const key = `${location.hash} ${label}`;
    if (underWay.has(key) || (question && !(await confirmed(question, label)))) return;
    underWay.add(key);
    tell();
    try {
      tell(h("p", {}, (await act()) ?? `${label}: accepted.`));
    } catch (error) {
      tell(problem(error));
    }
    underWay.delete(key);
    dispatchEvent(new Event("acted"));
  };
  return h("button", { type: "button", onclick }, label);
}

function confirmed(question, label) {
  return new Promise((resolve) => {
    const answer = (value) => () => dialog.close(value);
    const onclose = () => {
      resolve(dialog.returnValue === "yes");
      dialog.remove();
    };
    const no = h("button", { onclick: answer("no"), autofocus: true }, "Go back");
    const yes = h("button.danger", { onclick: answer("yes") }, label);
    const dialog = h("dialog", { onclose, "aria-label": label }, h("p", {}, question), h("div.actions", {}, no, yes));
    document.body.append(dialog);
    dialog.showModal();
  });
}

export function timeline(events) {
  const rows = events.map((event) => [
    moment(event.last_at),
    [event.level !== "info" && [badge(event.level), " "], event.message, event.count > 1 && ` (${event.count} times)`],
    event.actor,
  ]);
  return table(["When", "What", "By"], rows, empty("Nothing has happened yet."));
}
