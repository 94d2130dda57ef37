/** One operation of one major that one organisation can call, and the terms on which it may. */

import { deepFreeze, isEmpty, own } from "../json.js";
import type { BindingRow, CredentialRow, SqlPolicy, SqlProfile, ToolRow } from "../models.generated.js";
import type { SchemaCompiler } from "../schema/compiler.js";
import { endOf, formatTime } from "../time.js";
import { Condition, type Limits } from "./conditions.js";
import { because, type Reach, unlessOf } from "./reach.js";
import { type ServedOperation, writes } from "./rows.js";

const ANY_OPERATION = "*";
const READING_STATEMENTS = ["SELECT", "EXPLAIN"];

/** A reach that is neither closed nor unreadable. */
export type OpenReach = Reach & { binding: BindingRow; tool: ToolRow };

export class Permission {
  /** The major's row with the binding's parameters filled in, only this operation, and the SQL policy that binds it. */
  readonly tool: ToolRow;
  readonly binding: BindingRow;
  readonly credential: CredentialRow | undefined;
  /** What every call must meet. */
  readonly condition: Condition | undefined;
  /** Whether a call waits for an expert, unless it meets `unless`. */
  readonly needsApproval: boolean;
  readonly unless: Condition | undefined;
  readonly sqlProfiles: SqlProfile[];
  /** Why the binding refuses the operation although it covers it. */
  readonly withheld: string | undefined;

  /** `until` is the first moment at which it no longer holds. */
  constructor(
    reach: OpenReach,
    readonly served: ServedOperation,
    readonly since: number,
    readonly until: number,
    schemas: SchemaCompiler,
  ) {
    const { binding, tool } = reach;
    const conditionOf = (limits: Limits | undefined) =>
      limits && !isEmpty(limits) ? new Condition(limits, served.inputSchema, schemas) : undefined;
    this.tool = Object.freeze({
      ...tool,
      operations: Object.freeze([served.row]) as ToolRow["operations"],
      sql_policy: sqlPolicyOf(tool, served),
    });
    this.binding = binding;
    this.credential = reach.credential;
    this.condition = conditionOf(entryFor(binding.constraints.arguments, served.row.name));

    const waiver = entryFor(unlessOf(binding), served.row.name);
    const isAlwaysWaived = binding.approval === "none" || (waiver !== undefined && isEmpty(waiver));
    this.needsApproval = binding.accessClass === "write" && !isAlwaysWaived;
    const unless = conditionOf(waiver);
    this.unless = unless?.flaw ? undefined : unless;

    this.sqlProfiles = sqlProfilesOf(this.tool.sql_policy, binding);
    this.withheld = whyWithheld(reach, served);
  }

  /** False when it is withheld, or no arguments could pass. It then only decides a refusal's code. */
  get isCallable(): boolean {
    const hasProfile = this.tool.sql_policy === null || this.sqlProfiles.length > 0;
    return !this.withheld && this.served.row.input_schema !== false && !this.condition?.flaw && hasProfile;
  }

  /** A notice for callers, when the major is deprecated. */
  get deprecation(): string | undefined {
    const { tool } = this;
    if (tool.state !== "deprecated") return undefined;
    const end = tool.sunset_at ? ` and stops working at ${formatTime(endOf(tool.sunset_at))}` : "";
    return `${tool.technical_name} ${tool.version} is deprecated${end}${because(tool.state_reason)}`;
  }
}

/** An operation's own entry, else that of `"*"`. */
function entryFor(conditions: Record<string, Limits> | null, operation: string): Limits | undefined {
  return own(conditions, operation) ?? own(conditions, ANY_OPERATION);
}

function whyWithheld(reach: OpenReach, served: ServedOperation): string | undefined {
  const { binding, tool } = reach;
  const { name } = served.row;
  const deniedOps = binding.constraints.deniedOps ?? [];
  const conditions = binding.constraints.arguments ?? {};
  const unless = unlessOf(binding);
  if (tool.disabled_operations.includes(name)) return `${name} is switched off in ${tool.technical_name}`;
  if (deniedOps.includes(name)) return `${name} is in this organisation's deniedOps for ${tool.technical_name}`;

  const isRestricted =
    deniedOps.length > 0 || !isEmpty(conditions) || (binding.accessClass === "write" && !isEmpty(unless));
  const hasOwnEntry = Object.hasOwn(conditions, name) || Object.hasOwn(unless, name);
  if (isRestricted && !hasOwnEntry && !reach.servingMajorHas(name)) {
    return `${name} is only in another major of ${tool.technical_name}, and this organisation's limits omit it`;
  }
  const limitedByStar = Object.hasOwn(conditions, name) ? [] : Object.keys(conditions[ANY_OPERATION] ?? {});
  const undeclared = limitedByStar.find((argument) => !served.inputSchema.declared.has(argument));
  if (undeclared === undefined) return undefined;
  return `${name} has no argument '${undeclared}', by which this organisation's calls are limited`;
}

/** One policy serves all of a tool's operations, and a reading one must not be a way round approval. */
function sqlPolicyOf({ sql_policy: policy }: ToolRow, served: ServedOperation): SqlPolicy | null {
  if (policy === null || writes(served.row)) return policy;
  return deepFreeze({ ...policy, statements: policy.statements.filter((word) => READING_STATEMENTS.includes(word)) });
}

function sqlProfilesOf(policy: SqlPolicy | null, { constraints }: BindingRow): SqlProfile[] {
  const declared = policy?.profiles ?? [];
  const allowed = constraints.allowedProfiles;
  // A binding that names no profile gets one only where there is no choice.
  if (allowed === null) return declared.length === 1 ? declared : [];
  return declared.filter(({ profile }) => allowed.includes(profile));
}
