// The parts of the page that change every second.

/** @import {Adjustment, Caller, NodeStatus, Status, Timeline} from "./api.js" */
/** @import {Layer} from "./chart.js" */
import { showAdaptive } from "./adaptive.js";
import { chart, peak } from "./chart.js";
import { between, codes, counted, element, note, number, show, span, table, whom } from "./dom.js";

/** A rate is the mean of this many seconds. */
const rateSeconds = 5;

/** @type {(t: Timeline) => Layer[]} */
const layersOf = (t) => [
  ["allowed", t.allowed],
  ["refused", t.refused],
  ["shadow", t.shadow_refused],
];

/** @param {Layer} layer */
function rate([className, counts]) {
  const mean = counts.slice(-rateSeconds).reduce((sum, n) => sum + n) / rateSeconds;
  return span(mean > 0 ? className : "quiet", number(mean));
}

/** @param {{domain?: string, limit?: string}} l */
const limitName = (l) => span("", span("quiet", `${l.domain} / `), l.limit ?? "");

/** @type {(className: string, text: string) => HTMLElement} */
export const pill = (className, text) => span(`pill ${className}`, text);

/** @param {Status} status */
export function showStatus(status) {
  const { activity, now } = status;
  show("replica", `${status.replica}, up ${between(status.started, now)}`);
  show("health", ...health(status));
  show("outage", outageNote(status));
  showRequests(status);
  show("refused", callers(activity.refused, "refused", "Nobody has been refused lately."));
  show("shadow", callers(activity.shadow_refused, "shadow", "Nobody, lately."));
  showAdaptive(status);
  showAdjustments(status);
  show(
    "unmatched",
    table(
      { Domain: "", Request: "", Seen: "number quiet" },
      activity.unmatched.map((u) => [
        span("", u.domain, u.unknown_domain ? pill("refused", "unknown") : ""),
        codes(u.attributes),
        `${between(u.at, now)} ago`,
      ]),
      "Every request has met a rule.",
    ),
  );
  showStore(status);
  const { at, error } = status.loads;
  show("loaded", at ? `${status.policy_hash}, loaded ${between(at, now)} ago` : "none yet");
  show("load-error", error ? note("refused", `The last load failed: ${error}`) : "");
}

/** @param {Status} status */
function health({ store, outage, loads, policy_hash, shadow }) {
  const up = store.nodes.filter((node) => !node.error).length;
  const redis = `Redis: ${up} of ${counted(store.nodes.length, "node")} up`;
  const pills = [
    pill(up < store.nodes.length ? "refused" : "good", store.nodes.length ? redis : "In memory"),
  ];
  if (outage) pills.push(pill("refused", "Deciding without Redis"));
  if (store.nodes.some((node) => node.eviction_policy)) {
    pills.push(pill("shadow", "Redis may evict counters"));
  }
  if (!policy_hash) pills.push(pill("refused", "No limits loaded"));
  else if (loads.error) pills.push(pill("refused", "Reload failed"));
  else pills.push(pill("good", "Limits loaded"));
  if (shadow) pills.push(pill("shadow", "Shadow mode: nothing is refused"));
  return pills;
}

/** @param {Status} status */
function outageNote({ outage, now }) {
  if (!outage) return "";
  const problem = outage.cause === "overloaded" ? "This replica is" : "Redis is";
  return note(
    "refused",
    `${problem} ${outage.cause}: ${outage.error}. In the last ${between(outage.since, now)}, `,
    `${counted(outage.answered, "request")} got an answer without Redis and ${number(outage.failed)} failed. `,
    `The latest was ${between(outage.last, now)} ago.`,
  );
}

/** @param {Status} status */
function showRequests({ activity, shadow }) {
  const total = layersOf(activity.total);
  const names = ["Allowed", "Refused", "Would refuse"].slice(0, shadow ? 3 : 2);
  show(
    "rates",
    ...names.flatMap((name, i) => [element("dt", "", name), element("dd", "", rate(total[i]))]),
  );
  show("scale", `peak ${number(peak(total))}`);
  show("chart", chart(total));
  show(
    "limits",
    table(
      {
        Limit: "",
        Allowed: "number",
        Refused: "number",
        "Would refuse": "number",
        "Last minute, each to its own scale": "graph",
      },
      activity.limits.map((l) => [limitName(l), ...layersOf(l).map(rate), chart(layersOf(l))]),
      "No limit has seen a request in the last minute.",
    ),
  );
}

/** @type {(list: Caller[], className: string, none: string) => HTMLElement} */
const callers = (list, className, none) =>
  table(
    { Caller: "", Limit: "", Requests: "number" },
    list.map((c) => [
      c.attributes.length ? codes(c.attributes) : "everybody",
      limitName(c),
      span(className, number(c.refusals)),
    ]),
    none,
  );

/** @param {Adjustment} a */
const effect = (a) =>
  a.limit
    ? span("", limitName(a), `: ${number(a.count ?? 0)}`, a.burst ? `, burst ${a.burst}` : "")
    : span("", span("quiet", `${a.domain}: `), span("refused", "banned"));

/** @param {Status} status */
function showAdjustments({ adjustments, adjustment_count, now }) {
  const more = adjustment_count - adjustments.length;
  show(
    "adjustments",
    table(
      { For: "", Effect: "", Ends: "number quiet" },
      adjustments.map((a) => [
        whom(a),
        span(
          "",
          effect(a),
          a.suspended_until
            ? span("quiet", `, suspended for ${between(now, a.suspended_until)}`)
            : "",
        ),
        a.expires ? `in ${between(now, a.expires)}` : "never",
      ]),
      "There are none. See rlsd ban and rlsd override.",
    ),
    more
      ? note("quiet", `${number(more)} more: see rlsd ban --list and rlsd override --list.`)
      : "",
  );
}

/** @param {NodeStatus} node */
function nodeState({ error, eviction_policy, eviction_error }) {
  if (error) return span("refused", error);
  if (eviction_policy) {
    return span(
      "shadow",
      `up, but ${eviction_policy} can lose counters and bans: set maxmemory-policy to noeviction`,
    );
  }
  const unknown = eviction_error ? `; its eviction policy is unknown: ${eviction_error}` : "";
  return span("", span("good", "up"), span("quiet", unknown));
}

/** @param {Status} status */
function showStore({ store, activity }) {
  show("scope", store.nodes.length ? "usage is that of all replicas" : "this replica alone");
  show(
    "store",
    table(
      { "Redis node": "", State: "graph" },
      store.nodes.map((n) => [n.addr, nodeState(n)]),
      "Counters are in this replica's memory.",
    ),
    note(
      "quiet",
      `${counted(store.memory_counters, "counter")} in memory. Since the start: `,
      `${counted(activity.degraded, "degraded answer")}, ${counted(activity.errors, "error")}, `,
      `${counted(store.lost_records, "lost record")}.`,
    ),
  );
}
