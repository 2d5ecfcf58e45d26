// What the quality strip says. Pure.
import type { Quality } from "../api/profile_types";
import { formatCount, formatPercent, formatWeight } from "../format";

export interface QualityFacts {
  quality: Quality;
  total: number;
  unit: string;
  /** How many agents sent less than they should have. Left out where there are no agents. */
  agentsMissing?: number | undefined;
  exact: boolean;
}

export interface QualityItem {
  term: string;
  text: string;
  tone: "plain" | "unknown" | "warn" | "danger";
  meaning: string;
}

// The start of kPartlyImported, in profile/sample_counts.h.
const PARTLY_IMPORTED = "some of the merged profiles were imported";
// As controller/query/aggregate.cc words it. An exported file has no other sign of this.
const NOT_COMPLETE = /^session \S+ is not complete: /;
const SERIOUS_SHARE = 0.05;

const toneOf = (share: number) => (share >= SERIOUS_SHARE ? "danger" : "warn");

export const saysNotComplete = (note: string) => NOT_COMPLETE.test(note);

/** With no agent missing, the session is only still recording. */
export const shortfallTone = ({ agentsMissing }: QualityFacts) => (agentsMissing === 0 ? "warn" : "danger");

function truncatedItem({ quality, total, exact }: QualityFacts, knows: boolean): QualityItem {
  const term = "Truncated";
  const meaning = "Weight under [other], where light calls were cut from the tree. It still counts in its callers.";
  if (quality.truncated > 0) {
    return { term, meaning, text: formatPercent(quality.truncated / (total || quality.truncated)), tone: "warn" };
  }
  if (!exact) return { term, meaning, text: "weights are lower bounds", tone: "warn" };
  if (knows) return { term, meaning, text: "none", tone: "plain" };
  return { term, meaning: `${meaning} Sonde cut nothing, but an import may have been cut before.`, text: "unknown", tone: "unknown" };
}

export function qualityItems(facts: QualityFacts): QualityItem[] {
  const { quality, agentsMissing } = facts;
  // Only a sampler knows what it lost.
  const knows = quality.samplers.length > 0 && !quality.notes.some((note) => note.startsWith(PARTLY_IMPORTED));
  const flaw = (term: string, count: number, meaning: string, of = quality.samples): QualityItem => {
    if (count === 0 && knows) return { term, meaning, text: "none", tone: "plain" };
    if (count === 0) return { term, meaning: `${meaning} An imported profile does not say.`, text: "unknown", tone: "unknown" };
    const share = of >= count ? ` (${formatPercent(count / of)})` : "";
    return { term, meaning, text: `${knows ? "" : "at least "}${formatCount(count)}${share}`, tone: toneOf(count / of) };
  };
  const reasons = Object.entries(quality.incomplete);
  const why = reasons.map(([reason, count]) => ` ${reason}: ${formatCount(count)}.`).join("");

  const items: QualityItem[] = [];
  if (quality.notes.some(saysNotComplete)) {
    const meaning = "Part of what was asked for is not in this profile, or not yet. The note below says why.";
    items.push({ term: "Session", text: "not complete", tone: shortfallTone(facts), meaning });
  }
  if (agentsMissing !== undefined) {
    items.push({
      term: "Agents missing",
      text: agentsMissing > 0 ? formatCount(agentsMissing) : "none",
      tone: agentsMissing > 0 ? "danger" : "plain",
      meaning: "Agents whose part of the profile is absent or partial.",
    });
  }
  items.push(
    flaw("Samples lost", quality.lost, "Samples that were due, but are not in the profile.", quality.samples + quality.lost),
    flaw("Incomplete", reasons.reduce((sum, [, count]) => sum + count, 0), `Samples whose outer callers are unknown.${why}`),
    flaw("Unnamed", quality.unnamed, "Samples whose innermost function has no name. Debug symbols would name it."),
    truncatedItem(facts, knows),
  );
  if (quality.labels_clipped > 0) {
    items.push(flaw("Labels clipped", quality.labels_clipped, "Samples with a label that was shortened or left out."));
  }
  if (quality.labels_unreadable > 0) {
    items.push(flaw("Labels unreadable", quality.labels_unreadable, "Samples whose labels could not be read."));
  }
  if (quality.missed_cpu > 0) {
    const text = formatWeight(quality.missed_cpu, "nanoseconds");
    items.push({ term: "CPU missed", text, tone: "warn", meaning: "CPU time that the sampler knows it did not see." });
  }
  const sampler = quality.samplers.join(", ");
  if (quality.samples > 0 || sampler) {
    const meaning = "All that were recorded. Filters do not change this count, or those of flawed samples.";
    items.push({ term: "Samples", text: formatCount(quality.samples), tone: "plain", meaning });
  }
  items.push({ term: "Sampler", text: sampler || "unknown", tone: sampler ? "plain" : "unknown", meaning: "What took the samples." });
  return items;
}
