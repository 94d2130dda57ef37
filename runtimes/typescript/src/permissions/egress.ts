/** Whether an endpoint's host is on an egress allowlist. */

import { BlockList, isIP } from "node:net";
import { domainToASCII } from "node:url";

/**
 * The host must be allowed as it is written, and as `fetch` reads it.
 *
 * The two can differ: in `https://a.test\@b.test` it is b.test by RFC 3986, and a.test to `fetch`.
 */
export function permits(allowlist: readonly string[], url: string): boolean {
  const written = /^[^:]*:\/\/(?:[^/?#]*@)?(\[[^\]/?#]*\]|[^:/?#]*)/.exec(url)?.[1] ?? "";
  const hosts = URL.canParse(url) ? [written, new URL(url).hostname] : [written];
  return hosts.map(normalHost).every((host) => allowlist.some((entry) => covers(normalHost(entry), host)));
}

function normalHost(host: string): string {
  const ascii = /^[ -~]*$/.test(host) ? host : domainToASCII(host);
  return ascii.toLowerCase().replace(/^\[|\]$|\.$/g, "");
}

/** `*.example.com` covers every name below example.com but not that name. A network covers addresses only. */
function covers(entry: string, host: string): boolean {
  const [address = "", prefix] = entry.split("/");
  const version = isIP(address);
  if (version !== isIP(host)) return false;
  if (version === 0) return entry === host || (entry.startsWith("*.") && host.endsWith(entry.slice(1)));
  const [family, bits] = version === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const length = prefix === undefined ? bits : Number.parseInt(prefix, 10);
  if (!(length >= 0 && length <= bits)) return false;
  const network = new BlockList();
  network.addSubnet(address, length, family);
  return network.check(host, family);
}
