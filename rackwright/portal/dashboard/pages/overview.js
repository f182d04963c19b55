import * as api from "../api.js";
import { live } from "../live.js";
import { badge, bar, code, counted, empty, h, link, number, section, size, table, unit } from "../parts.js";

const sum = (values) => values.reduce((total, value) => total + value, 0);

export const overview = () => live(draw, 10);

async function draw() {
  const found = await api.maybe("identity", "/status");
  if (!found) return empty("Your role does not show the whole site. See ", h("a", { href: "#/servers" }, "your servers"), ".");
  const { machines, servers, zones, gpus, attention, attention_total: concerns } = found.status;
  const total = sum(Object.values(machines));
  if (!total) return firstSteps();
  const whole = gpus.filter((pool) => !unit(pool));
  const waiting = (servers.queued ?? 0) + (servers.scheduling ?? 0);
  const failed = servers.error ? `, ${number(servers.error)} in error` : "";
  return [
    h(
      "div.tiles",
      {},
      tile("#/machines", total, "machines", counted(sum(zones.map((zone) => zone.hosts)), "host")),
      tile("#/fit", sum(whole.map((pool) => pool.free)), "GPUs free", `of ${number(sum(whole.map((pool) => pool.total)))}`),
      tile("#/servers", sum(Object.values(servers)), "servers", `${number(waiting)} waiting${failed}`),
      tile("#/machines?q=trouble", machines.trouble ?? 0, "in trouble", `${number(machines["off duty"] ?? 0)} off duty`),
    ),
    section(
      "Needs attention",
      table(
        ["Machine", "What", "Why"],
        attention.map((each) => [link("machines", each.machine), badge(each.kind), each.message]),
        empty("No machine needs attention."),
      ),
      concerns > attention.length && h("p", {}, h("a", { href: "#/machines?q=trouble" }, `And ${number(concerns - attention.length)} more`)),
    ),
    section(
      "GPUs",
      table(
        ["Model", "Zone", "Free", "Held", "Out of use"],
        gpus.map((pool) => [pool.model + unit(pool), pool.zone, share(pool, number), number(pool.held), number(pool.total - pool.free - pool.held)]),
        empty("No host has reported a GPU. On a host, ", code("rackwright accelerators scan"), " shows what it finds."),
      ),
    ),
    section(
      "Capacity",
      table(
        ["Zone", "Hosts", "CPUs free", "Memory free", "Disk free"],
        zones.map(({ name, hosts, resources }) => [
          name,
          number(hosts),
          share(resources.VCPU, number),
          share(resources.MEMORY_MB, (value) => size(value * 2 ** 20)),
          share(resources.DISK_GB, (value) => size(value * 2 ** 30)),
        ]),
        empty("No machine is a host yet. Run ", code("rackwright node deploy --join"), " or ", code("rackwright host token"), "."),
      ),
    ),
  ];
}

const tile = (href, value, what, detail) => h("a.card", { href }, h("strong", {}, number(value)), ` ${what} `, h("small", {}, detail));
const share = ({ free, total }, spell) => [`${spell(free)} of ${spell(total)}`, bar(total, ["good", free])];

function firstSteps() {
  return section(
    "There are no machines yet",
    h("p", {}, "To add one that runs a system already, make a token and follow what it prints: ", code("rackwright host token --enable")),
    h("p", {}, "To enrol bare machines from a list of their BMCs: ", code("rackwright node import machines.csv")),
  );
}
