import * as api from "../api.js";
import { live } from "../live.js";
import { badge, code, empty, facts, field, form, h, link, moment, section, table, timeline } from "../parts.js";

const PAGE = 200;

export function servers(query) {
  const name = query.get("q") ?? "";
  const search = ({ q }) => (location.hash = `/servers?${new URLSearchParams({ q })}`);
  return [
    h("div.search", {}, form(search, field("Search by name, and press Enter", { type: "search", name: "q", value: name }))),
    live(() => list(name), 5),
  ];
}

async function list(name) {
  const where = `/servers/detail?${new URLSearchParams({ limit: PAGE, ...(name && { name }) })}`;
  const [everyones, { queue }] = await Promise.all([api.maybe("compute", `${where}&all_tenants=1`), api.get("compute", "/queue")]);
  const found = (everyones ?? (await api.get("compute", where))).servers;
  const waiting = queue.map((each) => [each.place, link("servers", each.server_uuid, each.name), `${each.count} × ${each.flavor}`, moment(each.since), each.reason]);
  const rows = found.map((each) => [
    link("servers", each.id, each.name),
    badge(each["OS-EXT-STS:task_state"] ?? each.status),
    each.flavor.original_name,
    each["OS-EXT-SRV-ATTR:host"] && link("machines", each["OS-EXT-SRV-ATTR:host"]),
    each["OS-EXT-AZ:availability_zone"] || null,
    moment(each.created),
  ]);
  const none = name ? empty("No server has that in its name.") : empty("There are none. Start one with ", code("openstack server create"), ".");
  return [
    section("Waiting for room", table(["Place", "Server", "Wants", "Since", "Why"], waiting, empty("Nothing waits."))),
    section(found.length === PAGE ? `The newest ${PAGE}` : "Servers and leases", table(["Server", "Status", "Flavor", "Host", "Zone", "Created"], rows, none)),
  ];
}

export function server(id, retitle) {
  return live(async () => {
    const [why, story] = await Promise.all([api.get("compute", api.path`/servers/${id}/explanation`), api.maybe("identity", api.path`/events?limit=50&subject=${id}`)]);
    const { host, devices = [], scores = {}, nearest_miss: miss, moves = [] } = why.hosting ?? {};
    retitle(why.name);
    return [
      [why.phase === "error" && why.fault, why.host_trouble].map((text) => text && h("p.problem", {}, text)),
      section("Where and why", facts({
        Status: badge(why.phase),
        Flavor: why.flavor,
        Host: host && link("machines", host),
        Devices: devices.join(", "),
        Decision: why.decision,
        Waiting: why.waiting && `In place ${why.waiting.place}. ${why.waiting.reason}`,
        "Nearest miss": miss?.replace("The nearest miss is ", ""),
        Scores: Object.entries(scores).map(([name, score]) => `${name} ${score.toFixed(2)}`).join(", "),
        Expires: moment(why.expires_at),
      })),
      moves.length > 0 && section("Moves", table(["When", "Kind", "From", "To", "Status"], moves.map((each) => [moment(each.created_at), each.kind, each.source_host, each.target_host, [badge(each.status), each.reason && ` ${each.reason}`]]))),
      story && section("Timeline", timeline(story.events)),
    ];
  }, 5);
}
