import * as api from "../api.js";
import { live } from "../live.js";
import { badge, code, counted, empty, field, h, link, number, section, table, tone, unit } from "../parts.js";

const CONDITIONS = ["ready", "full", "working", "spare", "off duty", "trouble"];
const MOST_ROWS = 100;
const FRESH_FOR = 14_000;
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

export function fleet(query) {
  let machines;
  let readAt = -Infinity;
  const search = field("Search by name, zone, rack, GPU model or state", { type: "search", value: query.get("q") });
  const input = search.querySelector("input");
  const map = live(async () => {
    if (performance.now() - readAt > FRESH_FOR) {
      machines = (await api.get("identity", "/machines")).machines.sort((a, b) => inOrder(a.name, b.name));
      for (const machine of machines) machine.words = wordsOf(machine);
      readAt = performance.now();
    }
    return draw(machines, input.value.toLowerCase().split(/\s+/));
  }, 15);
  let typing;
  input.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => {
      if (!input.isConnected) return;
      history.replaceState(null, "", `#/machines?${new URLSearchParams({ q: input.value })}`);
      map.refresh();
    }, 120);
  });
  return [h("div.search", {}, search), map];
}

function wordsOf({ name, uuid, host, zone, rack, condition, provision_state, power_state, troubles, gpus }) {
  const shown = [name, host, zone, rack, condition, provision_state, power_state, ...troubles.map((each) => each.kind), ...gpus.map((each) => each.model)];
  return { text: shown.join(" ").toLowerCase(), uuid };
}

function draw(machines, wanted) {
  if (!machines.length) return empty("There are no machines yet. Start with ", code("rackwright node import"), " or ", code("rackwright host token"), ".");
  const found = machines.filter(({ words }) => wanted.every((word) => words.text.includes(word) || words.uuid === word));
  if (!found.length) return empty(`None of the ${counted(machines.length, "machine")} matches. Try fewer words.`);
  const byCondition = Map.groupBy(found, (machine) => machine.condition);
  const legend = CONDITIONS.filter((name) => byCondition.has(name)).map((name) => [cell(name), `${number(byCondition.get(name).length)} ${name}`]);
  const rows = found.slice(0, MOST_ROWS).map((machine) => [
    link("machines", machine.name),
    badge(machine.condition),
    machine.zone,
    machine.rack,
    gpus(machine),
    machine.troubles[0]?.message ?? machine.note ?? machine.provision_state,
  ]);
  return [
    h("p.legend", {}, legend.map((entry) => h("span", {}, entry))),
    h("div.zones", {}, grouped(found, "zone").map(zone)),
    section(
      found.length > MOST_ROWS ? `The first ${MOST_ROWS} of ${number(found.length)}` : counted(found.length, "machine"),
      table(["Machine", "Condition", "Zone", "Rack", "GPUs free", "State"], rows),
    ),
  ];
}

// Those with none come last.
const grouped = (machines, key) => [...Map.groupBy(machines, (machine) => machine[key])].sort(([a], [b]) => !a - !b || inOrder(a, b));

const zone = ([name, machines]) => section(name ? `Zone ${name}` : "Not hosts", h("div.racks", {}, grouped(machines, "rack").map(rack)));

// The keyboard has the search and the table. Ten thousand tab stops would serve nobody.
function rack([name, machines]) {
  const cells = machines.map((machine) =>
    cell(machine.condition, {
      href: `#/machines/${encodeURIComponent(machine.name)}`,
      title: `${machine.name}: ${machine.condition}${machine.gpus.length ? `, ${gpus(machine)} GPUs free` : ""}`,
      tabindex: -1,
    }),
  );
  return h("figure", {}, h("figcaption", {}, name ?? "No rack"), h("div", {}, cells));
}

const cell = (condition, attributes) => h(`${attributes ? "a" : "i"}.cell.${tone(condition)}.${condition.replace(" ", "-")}`, attributes);
const gpus = (machine) => machine.gpus.map((each) => `${each.free} of ${each.total}${unit(each)}`).join(", ") || null;
