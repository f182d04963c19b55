// The public APIs. The token travels in a header and never in a cookie, so no other site can act with it.

const settings = JSON.parse(document.querySelector('meta[name="rackwright"]').content);
const { apis, signIn: signInUrl } = settings;
export const { atKeystone } = settings;
const VERSIONS = { baremetal: "1.96", compute: "2.88", placement: "1.39", accelerator: "2.3" };
const KEY = "rackwright.session";

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const session = () => JSON.parse(sessionStorage.getItem(KEY));

// For a template whose values are names: path`/hosts/${name}`.
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export async function signIn(name, password, project, domainName) {
  const domain = domainName ? { name: domainName } : { id: "default" };
  const auth = { identity: { methods: ["password"], password: { user: { name, password, domain } } } };
  if (project) auth.scope = { project: { name: project, domain } };
  let token = await issued(auth);
  if (!token.roles) { // Keystone chooses only a user's default project, and no API takes a token without a scope.
    const scope = await onlyScope(token.secret);
    token = await issued({ identity: { methods: ["token"], token: { id: token.secret } }, scope });
  }
  sessionStorage.setItem(KEY, JSON.stringify({ token: token.secret, user: token.user.name, project: token.project?.name }));
}

async function issued(auth) {
  const reply = await send("POST", `${signInUrl}/v3/auth/tokens?nocatalog`, { auth }, {}).catch((error) => {
    if (atKeystone && !error.status) error.message += ` Keystone’s [cors] allowed_origin must name ${location.origin}.`;
    throw error;
  });
  return { ...(await reply.json()).token, secret: reply.headers.get("X-Subject-Token") };
}

async function onlyScope(secret) {
  const granted = async (kind) => (await (await send("GET", `${signInUrl}/v3/auth/${kind}`, undefined, { "X-Auth-Token": secret })).json())[kind];
  const projects = await granted("projects");
  if (projects.length === 1) return { project: { id: projects[0].id } };
  if (!projects.length && (await granted("system")).length) return { system: { all: true } };
  throw new Error(projects.length ? `Name one of your projects: ${projects.map((each) => each.name).sort().join(", ")}.` : "You have no role in any project. Ask for one in Keystone.");
}

export async function signOut() {
  const { token } = session();
  const headers = { "X-Auth-Token": token, "X-Subject-Token": token };
  await send("DELETE", `${signInUrl}/v3/auth/tokens`, undefined, headers).catch(() => {});
  forget();
}

export async function call(service, method, where, body) {
  const headers = { "X-Auth-Token": session()?.token ?? "" };
  if (VERSIONS[service]) headers["OpenStack-API-Version"] = `${service} ${VERSIONS[service]}`;
  try {
    const text = await (await send(method, apis[service] + where, body, headers)).text();
    return text ? JSON.parse(text) : null;
  } catch (error) {
    if (error.status === 401) forget();
    throw error;
  }
}

export const get = (service, where) => call(service, "GET", where);

// Null for what is not there, or not for this user.
export const maybe = (service, where) =>
  get(service, where).catch((error) => ([400, 403, 404].includes(error.status) ? null : Promise.reject(error)));

export async function all(service, where, key) {
  const items = [];
  for (let query = ""; ; ) {
    const page = await get(service, where + query);
    items.push(...page[key]);
    if (!page.next) return items;
    query = `${where.includes("?") ? "&" : "?"}marker=${encodeURIComponent(new URL(page.next).searchParams.get("marker"))}`;
  }
}

function forget() {
  if (!session()) return;
  sessionStorage.removeItem(KEY);
  dispatchEvent(new Event("signedout"));
}

async function send(method, url, body, headers) {
  if (body !== undefined) headers["Content-Type"] = "application/json";
  let reply;
  try {
    reply = await fetch(url, { method, headers, body: JSON.stringify(body), credentials: "omit" });
  } catch {
    throw new Refusal(0, `Cannot reach ${new URL(url, location).origin}. Check that the service runs.`);
  }
  if (reply.ok) return reply;
  throw new Refusal(reply.status, reason(await reply.json().catch(() => ({}))) ?? `It answered ${reply.status}.`);
}

// Each API has its own shape of error.
function reason(body) {
  if (body.error_message) return JSON.parse(body.error_message).faultstring;
  return body.errors?.[0].detail ?? Object.values(body)[0]?.message;
}
