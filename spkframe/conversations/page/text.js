// Elements, times and words. Times are in seconds.

const byId = (id) => document.getElementById(id);

/** Strings among the children become text, never markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick });
}

/** Such as 4:05, or 1:04:05.25. */
function clock(time, decimals = 0) {
  const [whole, fraction] = time.toFixed(decimals).split(".");
  const two = (number) => String(number % 60).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  const front = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes)}`;
  return `${front}:${two(whole)}${fraction ? "." + fraction : ""}`;
}

/** The reverse of `clock`, which also takes plain seconds. NaN if it is neither. */
function secondsOf(text) {
  if (!/^(\d+:){0,2}\d+([.,]\d*)?$/.test(text.trim())) return NaN;
  return text.replace(",", ".").split(":").reduce((sum, field) => sum * 60 + Number(field), 0);
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** What a search compares: no case, accents or punctuation, as `folded` in search.py. */
function folded(text) {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "").toUpperCase().toLowerCase();
  return plain.replace(/[^\p{L}\p{N}]+/gu, " ").trim();
}

function tell(message, isFailure = false) {
  byId("status").textContent = message;
  byId("status").classList.toggle("failure", isFailure);
}
