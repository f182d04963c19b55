import * as api from "../api.js";
import { live } from "../live.js";
import { badge, code, counted, empty, link, moment, section, table } from "../parts.js";

const MOST_ROWS = 200;

export const drift = () => live(draw, 30);

async function draw() {
  const hosts = await api.all("state", "/v1/hosts", "hosts");
  const drifted = hosts.filter((host) => host.drift?.length || host.drift_error);
  const behind = hosts.filter((host) => !host.converged);
  const tested = hosts.filter((host) => host.drift_at).length;
  const first = (rows) => rows.slice(0, MOST_ROWS);
  const ofDrift = (host) => [link("machines", host.name), host.drift_error ?? host.drift.map((state) => `${state.id} (${state.function})`).join(", "), link("jobs", host.drift_job, moment(host.drift_at))];
  const ofFailure = (host) => [link("machines", host.name), host.highstate_job ? link("jobs", host.highstate_job, badge(host.highstate_status)) : "none yet", host.gated ? "It gets no work until one succeeds." : null];
  return [
    section(
      `Drifted: ${counted(drifted.length, "host")}`,
      table(["Host", "Would change", "Diffs of"], first(drifted).map(ofDrift), tested ? empty(`The last tests of ${counted(tested, "host")} found none.`) : empty("No host was tested since its last highstate. Run ", code("rackwright state apply '*' --test"), ".")),
    ),
    section(`Not converged: ${counted(behind.length, "host")}`, table(["Host", "Last highstate", "Effect"], first(behind).map(ofFailure), empty(hosts.length ? "Every host’s last highstate succeeded." : "No host has joined yet."))),
  ];
}
