import * as api from "../api.js";
import { live } from "../live.js";
import { action, badge, code, counted, empty, facts, h, link, moment, section, size, table, tell, timeline } from "../parts.js";
import { topology } from "./topology.js";

const { path } = api;
const INTROSPECTION = "baremetal-introspection";
const DRAIN_POLL = 2000;

export const machine = (name, retitle) => live(() => draw(name, retitle), 5);

async function draw(name, retitle) {
  const { machine: one } = await api.get("identity", path`/machines/${name}`);
  const ofHost = (service, where) => one.host && api.maybe(service, where);
  const [node, inventory, diff, host, devices, servers] = await Promise.all([
    api.get("baremetal", `/v1/nodes/${one.uuid}`),
    api.maybe("baremetal", `/v1/nodes/${one.uuid}/inventory`),
    api.maybe(INTROSPECTION, `/v1/introspection/${one.uuid}/diff`),
    ofHost("placement", path`/hosts/${one.host}`),
    ofHost("accelerator", path`/v2/devices/detail?hostname=${one.host}`),
    ofHost("compute", path`/servers/detail?all_tenants=1&host=${one.host}`),
  ]);
  retitle(one.name);
  return [
    one.troubles.map((each) => h("p.problem", {}, badge(each.kind), " ", each.message)),
    h("div.actions", {}, actions(one, node, host, servers?.servers ?? [])),
    h("div.pair", {}, section("State", state(one, node, host)), section("Hardware", hardware(inventory?.inventory, node))),
    section("Devices", topology(devices?.devices, node.properties.accelerators, servers?.servers ?? [], one.takes_work)),
    host && section("Servers", table(
      ["Server", "Status", "Flavor"],
      (servers?.servers ?? []).map((each) => [link("servers", each.id, each.name), badge(each.status), each.flavor.original_name]),
      empty("It has no servers."),
    )),
    section("Changes between inspections", changes(diff)),
    section("Timeline", timeline(await story([one.uuid, host?.uuid]))),
  ];
}

function state(one, node, host) {
  const free = (name, spell = String) => host?.resources[name] && `${spell(host.resources[name].free)} of ${spell(host.resources[name].capacity)}`;
  return facts({
    Condition: [badge(one.condition), one.note && ` ${one.note}`],
    Node: `${node.provision_state}, ${node.power_state ?? "power unknown"}`,
    Driver: node.driver,
    Host: host && `${host.name}, ${host.up ? "up" : "down"}`,
    Place: [one.zone && `zone ${one.zone}`, one.rack && `rack ${one.rack}`].filter(Boolean).join(", "),
    "CPUs free": free("VCPU"),
    "Memory free": free("MEMORY_MB", (value) => size(value * 2 ** 20)),
    Inspected: moment(node.inspection_finished_at),
  });
}

function hardware(inventory, node) {
  if (!inventory) return empty(node.provision_state === "enroll" ? "Verify its BMC, and then inspect it." : "Inspect it to see its hardware.");
  const { system_vendor: vendor, cpu, memory, disks, interfaces } = inventory;
  const lines = (items, spell) => Array.isArray(items) && items.length > 0 && items.map((item) => h("div", {}, spell(item ?? {}).filter(Boolean).join(", ")));
  const bytes = memory?.physical_mb ? memory.physical_mb * 2 ** 20 : memory?.total;
  return facts({
    Model: [vendor?.manufacturer, vendor?.product_name].filter(Boolean).join(" "),
    Serial: vendor?.serial_number,
    CPUs: cpu?.count && `${cpu.count} × ${cpu.model_name ?? cpu.architecture}`,
    Memory: bytes && size(bytes),
    Disks: lines(disks, (disk) => [disk.name, disk.size && size(disk.size), disk.model]),
    NICs: lines(interfaces, (nic) => [nic.name, nic.mac_address, nic.speed_mbps > 0 && `${nic.speed_mbps / 1000} Gb/s`]),
  });
}

function changes(diff) {
  if (!diff) return empty("This needs two inspections.");
  const rows = diff.changes.map((each) => [`${each.part} ${each.which}`, each.before ?? "not there", each.after ?? "gone"]);
  return [
    h("p", {}, `From the ${diff.old.source}’s report of `, moment(diff.old.received_at), ` to the ${diff.new.source}’s of `, moment(diff.new.received_at), "."),
    table(["Part", "Before", "After"], rows, empty("Nothing changed.")),
  ];
}

async function story(subjects) {
  const pages = await Promise.all(subjects.filter(Boolean).map((uuid) => api.maybe("identity", `/events?limit=30&subject=${uuid}`)));
  return pages.flatMap((page) => page?.events ?? []).sort((a, b) => b.last_at.localeCompare(a.last_at) || b.id - a.id).slice(0, 30);
}

function actions(one, node, host, servers) {
  const put = (kind, target) => () => api.call("baremetal", "PUT", `/v1/nodes/${node.uuid}/states/${kind}`, { target });
  const cut = (target) => async () => api.call("baremetal", "PUT", `/v1/nodes/${node.uuid}/states/power?force=${await isIdle(host)}`, { target });
  const loss = servers.length ? ` This stops ${counted(servers.length, "server")}.` : "";
  // What will be refused needs no yes.
  const cutting = (label, target, question) => (host && isBusy(host) ? action(label, () => Promise.reject(drainFirst(host))) : action(label, cut(target), question + loss));
  const inspect = () => api.call(INTROSPECTION, "POST", `/v1/introspection/${node.uuid}`);
  const enable = async () => void (await api.call("placement", "PATCH", `/hosts/${host.uuid}`, { enabled: true }));
  const [state, hasPower] = [node.provision_state, node.driver !== "manual-management"];
  return [
    ["enroll", "available"].includes(state) && action(state === "enroll" ? "Verify its BMC" : "Make manageable", put("provision", "manage")),
    ["manageable", "inspect failed"].includes(state) && [
      action("Inspect", put("provision", "inspect"), `Inspecting ${one.name} may power it off and boot the ramdisk.`),
      state === "manageable" && action("Make available", put("provision", "provide"), "What an earlier deploy left on its disks is erased."),
    ],
    host && action("Inspect", inspect),
    hasPower && node.power_state !== "power on" && action("Power on", put("power", "power on")),
    hasPower && node.power_state !== "power off" && [
      cutting("Reboot", "rebooting", `Cut the power of ${one.name}, and switch it on again?`),
      cutting("Power off", "power off", `Cut the power of ${one.name}?`),
    ],
    host && action("Drain", () => drain(host), `Disable ${host.name}, and move its servers elsewhere? Nothing is deleted.`),
    host && !host.enabled && action("Enable", enable),
  ];
}

// The power of a host that is up is cut only by force, and from here only once it is drained.
const isBusy = (host) => host.up && (host.enabled || host.consumers > 0);
const drainFirst = (host) => new Error(`${host.name} takes or holds work. Drain it first.`);

async function isIdle(host) {
  const now = host && (await api.get("placement", `/hosts/${host.uuid}`));
  if (now && isBusy(now)) throw drainFirst(now);
  return Boolean(now?.up);
}

// As the command does, this asks again until nothing is left.
async function drain(host) {
  if (host.enabled) await api.call("placement", "PATCH", `/hosts/${host.uuid}`, { enabled: false, disabled_reason: "for a drain" });
  const [page, began] = [document.querySelector("main"), performance.now()];
  while (page.isConnected) {
    const { left } = await api.call("compute", "POST", `/os-hosts/${host.uuid}/drain`, { elapsed: (performance.now() - began) / 1000 });
    if (!page.isConnected) break;
    if (!left.length) return `${host.name} is empty.`;
    const lines = left.map((each) => h("li", {}, `${each.name ?? each.id}: ${each.why}`));
    tell(h("p", {}, "It is drained while this page is open, or by ", code(`rackwright host drain ${host.name}`), ". Left:"), h("ul", {}, lines));
    dispatchEvent(new Event("acted"));
    await new Promise((resolve) => setTimeout(resolve, DRAIN_POLL));
    if ((await api.get("placement", `/hosts/${host.uuid}`)).enabled) return `${host.name} is enabled again, so its drain has ended.`;
  }
  return `${host.name} stays disabled. Its drain ended when its page was left.`;
}
