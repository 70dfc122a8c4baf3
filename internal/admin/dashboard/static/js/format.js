// Spells sizes and times as the commands do.

export function diskSize(bytes) {
  if (bytes >= 1e12) return `${Number((bytes / 1e12).toPrecision(3))} TB`;
  if (bytes >= 1e10) return `${Math.round(bytes / 1e9)} GB`;
  if (bytes >= 1e9) return `${Number((bytes / 1e9).toPrecision(2))} GB`;
  return `${Math.floor(bytes / 1e6)} MB`;
}

export const memorySize = (bytes) => `${Number((bytes / 2 ** 30).toFixed(1))} GiB`;

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

// list joins the parts that are there.
export const list = (...parts) => parts.filter(Boolean).join(" · ");

export const words = (...parts) => parts.filter(Boolean).join(" ");

// capital leaves alone a text that begins with a name, such as a file's, a key's or bootd's own.
export const capital = (text) => (/^(bootd\b|\S*[/._\d]\w)/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));

export function duration(seconds) {
  const s = Math.round(seconds);
  const [minutes, hours] = [Math.floor(s / 60), Math.floor(s / 3600)];
  if (s < 60) return `${s} s`;
  if (hours < 1) return words(`${minutes} min`, s % 60 && minutes < 10 && `${s % 60} s`);
  if (hours < 48) return words(`${hours} h`, minutes % 60 && `${minutes % 60} min`);
  return `${Math.floor(hours / 24)} d`;
}

const formatter = (options) => {
  const format = new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options });
  return (time) => format.format(new Date(time));
};

export const clock = formatter({ timeStyle: "medium" });
export const minute = formatter({ timeStyle: "short" });
export const day = formatter({ dateStyle: "medium" });
export const moment = formatter({ dateStyle: "medium", timeStyle: "short" });
