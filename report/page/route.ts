/** What is open is kept in the address, so that Back works and a link can point at a task. */
import { useEffect, useState } from "preact/hooks";

export interface Route {
  run?: string;
  task?: string;
  failure?: string;
}

const current = (): Route => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const hrefOf = (route: Route): string =>
  `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value !== undefined))}`;

export const taskHref = (tid: number): string => hrefOf({ ...current(), task: String(tid) });
export const openTask = (tid: number): void => void (location.hash = taskHref(tid));
export const closeTask = (): void => void (location.hash = hrefOf({ ...current(), task: undefined }));

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const update = (): void => setRoute(current());
    addEventListener("hashchange", update);
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}
