/** Merges the dumped stacks into a tree, outermost call first. */
import { hierarchy, type HierarchyRectangularNode, partition } from "d3-hierarchy";
import { stackName } from "../../../enrich/wording.ts";
import type { Frame, Sample } from "../../html/model.ts";
import { framesOf, type Run, stretchesOf } from "../data.ts";
import { functionOf, packagesOf, placeOf } from "../format.ts";

interface Step {
  name: string;
  kind: "group" | "user" | "library" | "wait" | "running";
}

type Call = Step & { own: number; callees: Map<string, Call> };
export type FlameNode = HierarchyRectangularNode<Call>;

const frameStep = (frame: Frame): Step => ({
  name: `${functionOf(frame)} (${placeOf(frame)})`,
  kind: frame.owner === "user" ? "user" : "library",
});

function stepsOf(run: Run, { threads, stack, wait }: Sample, folded: boolean): Step[] {
  const frames = framesOf(run, stack).reverse();
  const calls = folded
    ? stretchesOf(frames).map((stretch): Step =>
        stretch[0]!.owner === "user" ? frameStep(stretch[0]!) : { name: packagesOf(stretch, 3), kind: "library" },
      )
    : frames.map(frameStep);
  // A plain dump can't tell computing from a wait in native code.
  const end: Step = { name: stackName({}, wait, "no known wait"), kind: wait === "none" ? "running" : "wait" };
  return [{ name: threads, kind: "group" }, ...calls, end];
}

/** `folded` makes one step of each stretch of frames that are not the user's. */
export function flameTree(run: Run, folded: boolean): FlameNode {
  const root: Call = { name: "All busy threads", kind: "group", own: 0, callees: new Map() };
  for (const sample of run.samples) {
    let call = root;
    for (const step of stepsOf(run, sample, folded)) {
      if (!call.callees.has(step.name)) call.callees.set(step.name, { ...step, own: 0, callees: new Map() });
      call = call.callees.get(step.name)!;
    }
    call.own += sample.count;
  }
  const tree = hierarchy(root, ({ callees }) => [...callees.values()])
    .sum(({ own }) => own)
    .sort((a, b) => b.value! - a.value!);
  return partition<Call>()(tree);
}
