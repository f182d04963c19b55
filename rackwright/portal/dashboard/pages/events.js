import * as api from "../api.js";
import { live } from "../live.js";
import { badge, empty, field, form, h, link, moment, section, table } from "../parts.js";

const PAGES = { node: "machines", host: "machines", server: "servers", job: "jobs" };

export function events(query) {
  const subject = query.get("q") ?? "";
  const search = ({ q }) => (location.hash = `/events?${new URLSearchParams({ q: q.trim() })}`);
  const draw = async () => {
    const found = await api.get("identity", `/events?${new URLSearchParams({ limit: 100, ...(subject && { subject }) })}`);
    const rows = found.events.map((event) => {
      const name = event.subject_name ?? event.subject_id;
      const about = [`${event.kind} `, PAGES[event.kind] ? link(PAGES[event.kind], event.subject_id, name) : name];
      return [moment(event.last_at), about, [event.level !== "info" && [badge(event.level), " "], event.message], event.actor];
    });
    return section("The latest", table(["When", "About", "What", "By"], rows, empty("Nothing with that whole name or id has any.")));
  };
  return [h("div.search", {}, form(search, field("A name or id, and press Enter", { type: "search", name: "q", value: subject }))), live(draw, 5)];
}
