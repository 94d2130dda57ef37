/** A binding's values for a tool's parameters: checking them, and filling them into its row. */

import { Undecidable } from "../errors.js";
import { isObject, mapValues, own } from "../json.js";
import type { BindingRow, ToolRow } from "../models.generated.js";
import { parse } from "../models.js";
import type { SchemaCompiler } from "../schema/compiler.js";
import { permits } from "./egress.js";

function valueOfParameter(tool: ToolRow, binding: BindingRow, name: string): string | undefined {
  const parameter = own(tool.parameters, name);
  return parameter && (own(binding.parameters, name) ?? parameter.default ?? undefined);
}

/** The compiler checks parameters against the major that serves a binding, but a call may ask for another. */
export function unfitParameter(tool: ToolRow, binding: BindingRow, schemas: SchemaCompiler): string | undefined {
  for (const [name, { pattern }] of Object.entries(tool.parameters)) {
    // Compiled alone first, as `a)(b` would pass inside the group.
    schemas.pattern(pattern);
    const value = valueOfParameter(tool, binding, name);
    try {
      if (value !== undefined && schemas.pattern(`^(?:${pattern})$`).test(value)) continue;
    } catch (error) {
      if (!(error instanceof Undecidable)) throw error;
    }
    return `the binding has no value for the parameter ${name} that ${tool.technical_name} ${tool.version} accepts`;
  }
  return undefined;
}

/** A row with the binding's values in place of each `{params.NAME}`. Throws Unreadable if that makes it invalid. */
export function withParameters(tool: ToolRow, binding: BindingRow): ToolRow {
  const fillText = (text: string) =>
    text.replace(/\{params\.([^{}]*)\}/g, (placeholder, name) => valueOfParameter(tool, binding, name) ?? placeholder);
  const fill = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(fill);
    if (isObject(value)) return mapValues(value, fill);
    return typeof value === "string" ? fillText(value) : value;
  };
  const what = `the config of ${tool.technical_name} with the binding's parameters`;
  return {
    ...tool,
    endpoint: tool.endpoint && fillText(tool.endpoint),
    config: parse("Config", fill(tool.config), what),
    sql_policy: tool.sql_policy && parse("SqlPolicy", fill(tool.sql_policy), what),
  };
}

/** `tool` has its parameters filled in. */
export function unfitEndpoint(tool: ToolRow): string | undefined {
  const allowlist = tool.network_restrictions.egress_allowlist;
  if (tool.endpoint === null || allowlist === null || permits(allowlist, tool.endpoint)) return undefined;
  return `the binding's parameters put the endpoint of ${tool.technical_name} ${tool.version} off its egress allowlist`;
}
