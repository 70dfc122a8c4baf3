// Erases: how far each disk has come, and the record of those that have ended.

import { el } from "./dom.js";
import { diskSize, list, moment } from "./format.js";
import { badge, card, meter, prose, table } from "./parts.js";

const results = { erased: ["green", "joined"], cleared: ["amber", "waived"], failed: ["red", "failed"] };

// A drive that erases itself may report no progress.
const percentOf = (disk) => (["nvme-format", "ata-secure-erase"].includes(disk.method) ? undefined : disk.percent);

// eraseLines is for a row of the list.
export function eraseLines({ disks }) {
  return disks.map((disk) => (disk.result === "erasing"
    ? meter(`Erase of ${disk.name}`, percentOf(disk), list(`erasing ${disk.name}`, disk.method))
    : el("p", badge(...results[disk.result], disk.result), " ", disk.name)));
}

function resultOf(disk) {
  if (disk.result === "erasing") return meter(`Erase of ${disk.name}`, percentOf(disk));
  return [
    badge(...results[disk.result], disk.result),
    el("small", prose(list(disk.ended_at && moment(disk.ended_at), disk.error, disk.result === "cleared" && "The data stays readable"))),
  ];
}

function record({ id, started_at: started, machine, disks, kept }) {
  return el("div.erasure", { "data-key": id },
    el("h3", list(`Began ${moment(started)}`, machine.serial && `machine ${machine.serial}`)),
    table(["Disk", "Model and serial", "Method", "Result"], disks.map((disk) => [
      [el("b.mono", disk.name), el("small", diskSize(disk.size_bytes))],
      [disk.model, el("small.mono", disk.serial)],
      [disk.method, disk.note && el("small", disk.note)],
      resultOf(disk),
    ])),
    kept && el("small", `Left as they were: ${kept.join("; ")}`));
}

export const erasingCard = ({ erasing }) => erasing && card("Erase under way", record(erasing));

export function erasuresCard({ erasures = [] }) {
  const ended = erasures.filter((erasure) => erasure.ended_at);
  return ended.length > 0 && card("Erases", ended.toReversed().map(record));
}
