/**
 * Deciding calls by one manifest: find the permission, then hold the call to its terms.
 *
 * There is no I/O here. The time, the limiter and the SQL guard are handed in, and only the last two are waited for.
 */

import { judged } from "./arguments.js";
import { type Call, Decision, type Grounds, type Names } from "./decision.js";
import type { JsonObject } from "./json.js";
import type { Limiter } from "./limiter.js";
import type { SqlPolicy } from "./models.generated.js";
import { Offer } from "./offer.js";
import type { Condition } from "./permissions/conditions.js";
import { Permission } from "./permissions/permission.js";
import { Permissions } from "./permissions/permissions.js";
import { Rows, slugOf } from "./permissions/rows.js";
import { queriesOf, type SqlGuard } from "./queries.js";
import { listing, quoted } from "./text.js";
import { expiry, type Signed } from "./trust/manifest.js";
import { WireNames } from "./wire-names.js";

/** What the host supplies to decide calls. */
export interface Services {
  limiter: Limiter;
  sqlGuard: SqlGuard | undefined;
}

/** The grounds of a call whose arguments have passed. */
type Valid = Grounds & { permission: Permission; arguments: JsonObject };

export class Authorizer {
  readonly wireNames: WireNames;
  readonly #permissions: Permissions;
  readonly #services: Services;
  readonly #rateKeys = new Map<Permission, string>();

  constructor(
    readonly signed: Signed,
    services: Services,
  ) {
    this.#permissions = new Permissions(new Rows(signed.data, signed.header.environment));
    this.wireNames = new WireNames(this.#permissions);
    this.#services = services;
  }

  decide(call: Call, now: number): Decision | Promise<Decision> {
    if (now >= this.signed.expiresAt) {
      return new Decision(
        "MANIFEST_EXPIRED",
        `${expiry(this.signed)}; no tool can be called until a newer one is loaded`,
      );
    }
    const permission = this.#permissions.find(
      call.org,
      text(call.tool),
      text(call.operation),
      call.major ?? undefined,
      now,
    );
    if (!(permission instanceof Permission)) {
      return new Decision(permission.code, permission.reason, { row: permission.tool });
    }
    const missing = missingScopes(permission, call.scopes);
    if (missing) {
      const reason = `${call.operation} needs scopes that the caller lacks: ${listing(missing)}`;
      return new Decision("MISSING_SCOPE", reason, { permission });
    }
    const meant = judged(call.arguments ?? {}, permission);
    if (typeof meant === "string") return new Decision("INVALID_ARGUMENTS", meant, { permission });
    const grounds = { permission, arguments: meant };
    const { condition, tool } = permission;
    if (condition && !condition.holds(meant)) {
      return new Decision("ARGUMENTS_NOT_ALLOWED", whyUnmet(condition, grounds), grounds);
    }
    return tool.sql_policy ? this.#decideQuery(call, tool.sql_policy, grounds, now) : this.#admit(call, grounds, now);
  }

  offers(org: string, scopes: Names | null | undefined, only: Names | undefined, now: number): Offer[] {
    if (now >= this.signed.expiresAt) return [];
    const held = namesIn(scopes);
    const wanted = only === undefined ? undefined : namesIn(only).map(slugOf);
    return this.#permissions
      .slugsOf(org)
      .filter((slug) => wanted?.includes(slug) ?? true)
      .sort()
      .flatMap((slug) => this.#permissions.access(org, slug)?.callableAt(now) ?? [])
      .filter((permission) => !missingScopes(permission, held))
      .map((permission) => new Offer(permission));
  }

  async #decideQuery(call: Call, policy: SqlPolicy, grounds: Valid, now: number): Promise<Decision> {
    const { permission, arguments: meant } = grounds;
    const refuse = (reason: string) => new Decision("SQL_NOT_ALLOWED", reason, grounds);
    const found = queriesOf(permission, policy, meant);
    if (typeof found === "string") return refuse(found);
    const { profile, texts } = found;
    const { technical_name: tool, version } = permission.tool;
    const judgedCall = { org: call.org, tool, operation: call.operation, major: Number.parseInt(version, 10) };
    const { sqlGuard } = this.#services;
    for (const sql of texts) {
      if (!sqlGuard) return refuse("no query can be checked, as the registry was loaded without an sqlGuard");
      const scopes = [...permission.served.scopes];
      const verdict = await sqlGuard({ ...judgedCall, arguments: meant, scopes, sql, policy, profile });
      if (verdict?.allowed !== true) return refuse(verdict?.reason ?? "the SQL guard refused the query");
    }
    return this.#admit(call, { ...grounds, profile }, now);
  }

  /** The last checks: approval, confirmation and the rate limit. */
  #admit(call: Call, grounds: Valid, now: number): Decision | Promise<Decision> {
    const { permission } = grounds;
    // Only `true` counts, so that the text "false" from a query string approves nothing.
    if (call.approved !== true) {
      if (permission.needsApproval && !permission.unless?.holds(grounds.arguments)) {
        return new Decision("APPROVAL_REQUIRED", whyItWaits(permission), grounds);
      }
      if (permission.served.row.requires_human_confirmation && call.confirmed !== true) {
        return new Decision("CONFIRMATION_REQUIRED", `the user must confirm each call of ${call.operation}`, grounds);
      }
    }
    const limit = permission.binding.constraints.rateLimitPerHour;
    if (limit === null || call.dryRun === true) return afterWait(0, grounds);
    const wait = this.#services.limiter.take(this.#rateKey(permission), limit, new Date(now));
    if (typeof wait === "number") return afterWait(wait, grounds);
    return Promise.resolve(wait).then((seconds) => afterWait(seconds, grounds));
  }

  #rateKey(permission: Permission): string {
    let key = this.#rateKeys.get(permission);
    if (key === undefined) {
      const { registry, environment } = this.signed.header;
      const { org, toolSlug, accessClass } = permission.binding;
      key = [registry, environment, org, toolSlug, accessClass].join("/");
      this.#rateKeys.set(permission, key);
    }
    return key;
  }
}

/** A name from a caller that the compiler did not check. Anything but a string names nothing. */
function text(name: unknown): string {
  return typeof name === "string" ? name : "";
}

function namesIn(given: Names | null | undefined): string[] {
  if (typeof given === "string") return given.split(/\s+/);
  return Array.isArray(given) ? given : [...(given ?? [])];
}

function missingScopes({ served }: Permission, scopes: Names | null | undefined): string[] | undefined {
  if (served.scopes.length === 0) return undefined;
  const held = namesIn(scopes);
  const isHeld = (scope: string) => held.includes(scope);
  return served.scopes.every(isHeld) ? undefined : served.scopes.filter((scope) => !isHeld(scope));
}

/** `wait` is the limiter's answer. */
function afterWait(wait: number, grounds: Valid): Decision {
  if (wait === 0) return new Decision("ALLOWED", "the call is allowed", grounds);
  if (typeof wait !== "number" || !(wait > 0)) throw new TypeError("a limiter must answer 0, or the seconds to wait");
  const { binding, tool } = grounds.permission;
  const limit = `the limit of ${binding.constraints.rateLimitPerHour} an hour for ${tool.technical_name}`;
  const reason = `${limit} is reached; try again in ${Math.ceil(wait)} s`;
  return new Decision("RATE_LIMITED", reason, { ...grounds, retryAfter: wait });
}

/** What the condition asks for. It never repeats a value of the call, which may be a secret. */
function whyUnmet(condition: Condition, { permission, arguments: meant }: Valid): string {
  const reason = `this organisation may call ${permission.served.row.name} only if ${condition}`;
  if (condition.flaw) return `${reason}, and no call of ${permission.tool.version} can meet that: ${condition.flaw}`;
  const key = condition.lookalike(meant);
  return key ? `${reason}; leave out ${quoted(key)}, which could be taken for one of those arguments` : reason;
}

function whyItWaits({ served, unless }: Permission): string {
  if (unless) return `an expert must approve a call of ${served.row.name} unless ${unless}`;
  return `${served.row.name} goes through a write binding, so an expert must approve each call`;
}
