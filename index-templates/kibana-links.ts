import type { Collection } from "./fields.ts";

export interface KibanaTarget {
  /** With no space and no credentials. */
  url: string;
  space?: string;
  prefix: string;
}

/** An import into a second space would change IDs that the first has, and so break links. */
export const objectId = ({ prefix, space }: Omit<KibanaTarget, "url">, name: Collection | (string & {})): string =>
  space ? `${prefix}-${space}-${name}` : `${prefix}-${name}`;

export const spaceUrl = ({ url, space }: KibanaTarget): string => (space ? `${url}/s/${space}` : url);

/** Takes `https://host/base` or `https://host/base/s/space`. */
export function kibanaTarget(address: string, space: string | undefined, prefix: string): KibanaTarget {
  const { origin, pathname } = new URL(address);
  const [, base, inUrl] = /^(.*?)(?:\/s\/([^/]+))?(?:\/app\/.*)?\/?$/.exec(pathname)!;
  const chosen = space ?? inUrl;
  return { url: origin + base, space: chosen === "default" ? undefined : chosen, prefix };
}

/** Discover's path under `/app/`. `query` and `from` are already fit for a URL. */
export const discoverPath = (target: Omit<KibanaTarget, "url">, query: string, from: string): string =>
  `discover#/?_g=(time:(from:'${from}',to:now))&_a=(index:'${objectId(target, "events")}',query:(language:kuery,query:'${query}'))`;

export const discoverLink = (target: KibanaTarget, kql: string, from: string): string =>
  // Kibana keeps its state as Rison, whose strings escape with "!".
  `${spaceUrl(target)}/app/${discoverPath(target, encodeURIComponent(kql.replaceAll(/['!]/g, "!$&").toWellFormed()), from)}`;
