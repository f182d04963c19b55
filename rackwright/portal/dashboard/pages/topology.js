// A machine's devices as its PCIe tree has them, with who holds each.

import { badge, empty, h, link } from "../parts.js";

// A machine that is no host has only what its inspection `found`.
export function topology(devices, found, servers, takesWork) {
  const inspected = (each) => ({ type: each.type, address: String(each.pci_address ?? ""), vendor_id: each.vendor_id, product_id: each.device_id, facts: { numa_node: each.numa_node ?? null, bridges: [] }, units: [] });
  const all = devices ?? (Array.isArray(found) ? found.filter((each) => each instanceof Object).map(inspected) : []);
  if (!all.length) return empty("No accelerator is known. An inspection or its agent would find them.");
  const names = new Map(servers.map((server) => [server.id, server.name]));
  const nodes = [...Map.groupBy(all, (device) => device.facts.numa_node)].sort(([a], [b]) => (a ?? Infinity) - (b ?? Infinity));
  const tree = ([node, own]) => h("div", {}, h("strong", {}, node == null ? "NUMA node unknown" : `NUMA node ${node}`), branch(own, 0, (unit) => use(unit, names, takesWork)));
  return h("div.tree", {}, nodes.map(tree));
}

function branch(devices, depth, useOf) {
  const sorted = devices.toSorted((a, b) => a.address.localeCompare(b.address));
  const items = [...Map.groupBy(sorted, (device) => device.facts.bridges[depth])].map(([bridge, behind]) =>
    bridge === undefined
      ? behind.map((device) => h("li", {}, card(device, useOf)))
      : h("li", {}, h("span.bridge", {}, `${bridge.startsWith("pci") ? "Root complex" : "Bridge"} ${bridge.replace("pci", "")}`), branch(behind, depth + 1, useOf)),
  );
  return h("ul", {}, items);
}

function card(device, useOf) {
  const model = device.facts.model ?? `${device.vendor_id}:${device.product_id}`;
  const uses = device.units.map((unit) => h("span", {}, unit.part && `${unit.part} `, useOf(unit)));
  const faults = [device.quarantine, device.facts.degraded, ...device.units.map((unit) => unit.error)].filter(Boolean);
  return h("div.device", {}, h("span", {}, h("b", {}, device.type), ` ${model} `, h("small", {}, device.address)), uses, faults.map((text) => h("small.fault", {}, text)));
}

function use({ holder, unavailable }, names, takesWork) {
  if (holder) return [badge("held"), " ", names.has(holder) ? link("servers", holder, names.get(holder)) : holder];
  return unavailable ? [badge("withheld"), ` ${unavailable}`] : badge(takesWork ? "free" : "out of use");
}
