import * as api from "../api.js";
import { live } from "../live.js";
import { action, badge, bar, code, counted, empty, facts, field, form, h, link, moment, number, section, table, tone } from "../parts.js";

const MOST_GROUPS = 20;
const MOST_NAMES = 30;

export function jobs() {
  // A test changes nothing, and its page offers to apply the same.
  const test = ({ target, sls }) => start("/v1/jobs", { target, matcher: "compound", sls: sls.split(/[\s,]+/).filter(Boolean), test: true });
  const fields = [field("Hosts, such as gpu-* or G@os:Debian", { name: "target", required: true }), field("SLS, or empty for top.sls", { name: "sls" })];
  return [section("See what states would change", form(test, h("div.fields", {}, fields), h("button.primary", {}, "Test"))), live(list, 3)];
}

async function start(where, body) {
  location.hash = `/jobs/${(await api.call("state", "POST", where, body)).uuid}`;
  return "It has started.";
}

async function list() {
  const rows = (await api.get("state", "/v1/jobs?limit=50")).jobs.map((each) => [link("jobs", each.uuid, title(each)), each.target.slice(0, 80), counts(each), each.user_name ?? each.purpose, moment(each.created_at)]);
  return section("The latest", table(["Job", "Target", "Hosts", "By", "Started"], rows, empty("None has run. Test one above, or run ", code("rackwright state apply '*'"), ".")));
}

const title = (job) => [job.function, job.sls.join(","), job.test && "(test)"].filter(Boolean).join(" ");

function counts({ counts: tally }) {
  const entries = Object.entries(tally);
  const total = entries.reduce((sum, [, count]) => sum + count, 0);
  return [entries.map(([status, count]) => [badge(status, `${number(count)} ${status}`), " "]), bar(total, ...entries.map(([status, count]) => [tone(status), count]))];
}

export function job(id, retitle) {
  const results = new Map(); // By fold. An ended result does not change.
  return live(async () => {
    const one = await api.get("state", api.path`/v1/jobs/${id}`);
    retitle(title(one));
    const groups = [...Map.groupBy(one.hosts, (host) => `${host.status} ${host.fold}`).values()];
    groups.sort((a, b) => (a[0].status === "succeeded") - (b[0].status === "succeeded") || !a[0].changed - !b[0].changed || b.length - a.length);
    const resultOf = async ({ fold, name }) => {
      if (fold && !results.has(fold)) results.set(fold, await api.maybe("state", api.path`/v1/jobs/${id}/hosts/${name}`));
      return results.get(fold);
    };
    return [
      one.stopped && h("p.problem", {}, one.stopped),
      h("div.actions", {}, actions(one)),
      section(one.finished ? "It has ended" : "It is running", facts({ Target: one.target.slice(0, 1000), Hosts: counts(one), By: one.user_name ?? one.purpose, Started: moment(one.created_at) })),
      await Promise.all(groups.slice(0, MOST_GROUPS).map(async (hosts) => group(hosts, await resultOf(hosts[0])))),
      groups.length > MOST_GROUPS && empty(`${counted(groups.length - MOST_GROUPS, "other result")}: `, code(`rackwright job show ${one.uuid}`)),
    ];
  }, 2);
}

function actions(job) {
  const where = `/v1/jobs/${job.uuid}`;
  const cancel = async () => void (await api.call("state", "POST", `${where}/cancel`));
  if (!job.finished) return action("Cancel", cancel, "Let no more hosts begin, and stop those that have?");
  const tested = job.hosts.filter((host) => host.status === "succeeded" && host.changed).map((host) => host.name);
  const isPlain = job.function === "state.apply" && job.arguments.every((word) => word === "test=True" || word === job.sls.join(","));
  const rollout = job.rollout_to_apply;
  const pace = [rollout?.canary && `${rollout.canary} first`, rollout?.batch ? `${rollout.batch} at a time` : "all at once"].filter(Boolean).join(", then ");
  const apply = () => start("/v1/jobs", { target: tested.join(","), matcher: "list", sls: job.sls, rollout, timeout: job.timeout });
  return [
    job.hosts.some((host) => host.status !== "succeeded") && action("Retry", () => start(`${where}/retry`, {}), "Run it again on the hosts where it did not succeed?"),
    job.test && isPlain && tested.length > 0 && action("Apply", apply, `Apply these states on ${counted(tested.length, "host")} (${pace}), with the trees as they are now?`),
  ];
}

function group(hosts, result) {
  const [first] = hosts;
  const names = hosts.slice(0, MOST_NAMES).map(({ name }, index) => [index > 0 && ", ", link("machines", name)]);
  const states = Object.entries(result?.states ?? {}).filter(([, state]) => state.result !== true || Object.keys(state.changes ?? {}).length);
  return section(
    [badge(first.status), ` on ${counted(hosts.length, "host")}`],
    h("p", {}, names, hosts.length > MOST_NAMES && `, and ${number(hosts.length - MOST_NAMES)} more`),
    first.error && h("pre.problem", {}, first.error),
    first.note && h("p", {}, first.note),
    first.total > 0 && h("p", {}, `${counted(first.total, "state")}: ${first.changed} with changes, ${first.failed} failed.`),
    states.map(([key, state]) => outcome(key, state)),
    result?.returned != null && h("pre", {}, spelled(result.returned)),
  );
}

const spelled = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

function outcome(key, { __id__: id, result, comment, changes }) {
  const [parts, { diff, ...others }] = [key.split("_|-"), changes ?? {}];
  const line = (text) => h({ "+": "ins", "-": "del" }[text[0]] ?? "span", {}, `${text}\n`);
  return h(
    "div.state",
    {},
    h("p", {}, badge(result === false ? "failed" : "changed", { true: "changed", false: "failed", null: "would change" }[result]), " ", h("b", {}, id ?? key), " ", h("small", {}, `${parts[0]}.${parts.at(-1)}`)),
    h("p", {}, spelled(comment ?? "")),
    diff && h("pre.diff", {}, spelled(diff).trimEnd().split("\n").map(line)),
    Object.keys(others).length > 0 && h("pre", {}, spelled(others)),
  );
}
