// The admin API. These types follow the Go types of the same names.

/**
 * @typedef {{domain?: string, limit?: string, allowed: number[], refused: number[], shadow_refused: number[]}} Timeline
 * @typedef {{domain: string, limit: string, attributes: string[], refusals: number}} Caller
 * @typedef {{at: string, domain: string, unknown_domain: boolean, attributes: string[]}} Unmatched
 * @typedef {{total: Timeline, limits: Timeline[], refused: Caller[], shadow_refused: Caller[],
 *   unmatched: Unmatched[], degraded: number, errors: number}} Activity
 * @typedef {{domain: string, attributes: Record<string, string>, limit?: string, count?: number,
 *   burst?: number, expires?: string, suspended_until?: string}} Adjustment
 * @typedef {{addr: string, error?: string, eviction_policy?: string, eviction_error?: string}} NodeStatus
 * @typedef {{since: string, last: string, cause: string, error: string, answered: number,
 *   failed: number}} Outage
 * @typedef {{nodes: NodeStatus[], memory_counters: number, lost_records: number}} StoreStatus
 * @typedef {{domain: string, name: string, effect: string, value: number, measured_at?: string,
 *   stale: boolean, factor: number, error?: string}} Signal
 * @typedef {{domain: string, name: string, effect: string, active: boolean}} Scheduled
 * @typedef {{signals?: Signal[], schedules?: Scheduled[], callers?: {watched: number, regular: number}}} Overview
 * @typedef {{replica: string, started: string, now: string, shadow: boolean, policy_hash: string,
 *   loads: {at?: string, error?: string}, store: StoreStatus, activity: Activity, outage?: Outage,
 *   adjustments: Adjustment[], adjustment_count: number, adaptive: Overview}} Status
 * @typedef {{file: string, line?: number}} Position
 * @typedef {Position & {domain: string, name: string, when: string[], per: string[], effect: string}} Rule
 * @typedef {{hash: string, domains: string[], rules: Rule[], rule_count: number,
 *   warnings: (Position & {message: string})[], warning_count: number}} Policy
 * @typedef {{name: string, effect: string, used: number, remaining: number | null, reset_after: number,
 *   banned_for?: number, override?: Adjustment}} LimitUsage
 * @typedef {Position & {name: string, applies: boolean, effect?: string, reason?: string}} Finding
 * @typedef {{limits: LimitUsage[], ban?: Adjustment, logged_as: string[], notes?: string[],
 *   warnings?: string[],
 *   explanation: {tree?: Finding[], limits?: Finding[], unused?: string[], action?: string}}} Usage
 * @typedef {{key: string, value: string}} Entry
 */

const timeout = 8000;

/**
 * @template T
 * @param {string} name
 * @param {object} [body]
 * @returns {Promise<T>}
 */
async function call(name, body) {
  // fetch refuses a URL that holds credentials, as the page's own may.
  const response = await fetch(new URL(`api/${name}`, location.origin + location.pathname), {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(timeout),
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

/** @returns {Promise<Status>} */
export const getStatus = () => call("status");

/** @returns {Promise<Policy>} */
export const getPolicy = () => call("policy");

/** @type {(domain: string, descriptor: Entry[]) => Promise<Usage>} */
export const getUsage = (domain, descriptor) =>
  call("usage", {
    domain,
    descriptor,
    attributes: Object.fromEntries(descriptor.map((e) => [e.key, e.value])),
  });
