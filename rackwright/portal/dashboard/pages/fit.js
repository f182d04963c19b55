// Asks the scheduler how many of a workload there is room for. Nothing is claimed.

import * as api from "../api.js";
import { bar, counted, field, form, h, link, number, section } from "../parts.js";

export function fit() {
  const answer = h("div", { "aria-live": "polite" });
  const amount = (label, name, value, min = 0) => field(label, { name, value, min, type: "number", required: true });
  const choice = (label, name) => field(label, { name }, h("option", { value: "" }, "Any"));
  const [model, zone] = [choice("GPU model", "trait"), choice("Zone", "zone")];
  api.maybe("identity", "/status").then((found) => {
    const { gpus = [], zones = [] } = found?.status ?? {};
    for (const [value, text] of new Map(gpus.map((pool) => [pool.trait, pool.model]))) if (value) model.lastChild.append(h("option", { value }, text));
    zone.lastChild.append(...zones.map(({ name }) => h("option", { value: name }, name)));
  }, () => {}); // Asking will show the same error.
  const ask = async (given) => {
    answer.replaceChildren();
    const capacity = (count) => api.call("placement", "POST", "/schedule/capacity", { ...workload(given), count });
    const count = +given.count;
    const together = await capacity(count);
    const singly = together.fits || count === 1 ? 0 : (await capacity(1)).fits;
    const waiting = together.fits ? ((await api.maybe("compute", "/queue"))?.queue ?? []).filter((each) => each.hosts_kept) : [];
    const named = (text) => (given.trait ? text.replaceAll(given.trait, model.lastChild.selectedOptions[0].text) : text);
    answer.replaceChildren(funnel(together, count, singly, waiting.length, named));
  };
  const fields = [amount("GPUs", "gpus", 1), model, amount("CPUs", "cpus", 4), amount("Memory, GiB", "memory", 16), amount("Disk, GiB", "disk", 0), zone, amount("Copies, all at once", "count", 1, 1)];
  return [section("A workload", form(ask, h("div.fields", {}, fields), h("button.primary", {}, "Check"))), answer];
}

function workload({ gpus, trait, cpus, memory, disk, zone }) {
  const amounts = Object.entries({ PGPU: +gpus, VCPU: +cpus, MEMORY_MB: memory * 1024, DISK_GB: +disk });
  return {
    resources: Object.fromEntries(amounts.filter(([, amount]) => amount)),
    required_traits: trait && +gpus ? [trait] : [],
    availability_zone: zone || null,
  };
}

function funnel({ fits, exact, explanation: { summary, hosts, steps, nearest_miss: miss } }, count, singly, waiting, named) {
  const stage = (left, removed, words) => h("li", {}, h("b", {}, number(left)), bar(hosts, [left ? "busy" : "bad", left], ["gone", removed]), h("span", {}, named(words)));
  const stages = steps.map((step) => {
    const notes = [step.most_free != null && `the most on one is ${step.most_free}`, step.best].filter(Boolean).join("; ");
    return stage(step.left, step.removed, `left, after ruling out ${number(step.removed)} ${step.lacking}${notes && ` (${notes})`}`);
  });
  const about = exact ? "" : "about ";
  const yes = count > 1 ? `There is room for ${about}${counted(fits, "set")} of ${count}` : `It fits ${about}${fits === 1 ? "once" : counted(fits, "time")}`;
  const no = singly && singly < count ? `There is room for ${number(singly)} of the ${count} copies` : "It does not fit";
  return section(
    fits ? `Yes. ${yes}.` : `No. ${no}.`,
    waiting > 0 && h("p.problem", {}, "This counts hosts that are kept for ", h("a", { href: "#/servers" }, counted(waiting, "waiting request")), ". A new server cannot use those."),
    h("ol.funnel", {}, stage(hosts, 0, "hosts in all"), stages),
    h("p", {}, named(summary)),
    !fits && !singly && miss && h("p", {}, "The nearest is ", link("machines", miss.host), `, ${miss.lacks.map((each) => named(each.lacking) + (each.free == null ? "" : ` (it has ${each.free})`)).join(", and ")}.`),
  );
}
