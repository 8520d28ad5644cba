// Plays a recording's turns, lets the user correct who speaks in each, and saves them as CSV.
// Jinja includes this file, so it must hold none of Jinja's brackets. Times are in seconds.

const byId = (id) => document.getElementById(id);
const { turns, seconds, speakers, csvName } = JSON.parse(byId("data").textContent);
const audio = document.querySelector("audio");
const dialog = document.querySelector("dialog");
const list = byId("list");
const timeline = byId("timeline");

const HUES = [245, 48, 165, 346, 85, 295];
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200];
const TICK_PIXELS = 75;
const SHORT_TURN_PIXELS = 16;
const MOST_PIXELS_PER_SECOND = 300;

// Text

/** Strings among the children become text, never markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** Such as 4:05, or 1:04:05.25. */
function clock(time, decimals = 0) {
  const [whole, fraction] = time.toFixed(decimals).split(".");
  const two = (number) => String(number % 60).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  const front = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes)}`;
  return `${front}:${two(whole)}${fraction ? "." + fraction : ""}`;
}

/** Control characters as escapes, as `visible` in _utils/text.py writes them. */
function visible(text) {
  return text.replace(/[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]/gu, (found) => {
    const code = found.charCodeAt(0).toString(16);
    if (found === "\t") return "\\t";
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** A leading apostrophe stops a spreadsheet from reading text as a formula. */
function csvCell(text) {
  const inert = text.replace(/^(?=\s*[=+\-@])/, "'");
  return /[",]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function tell(message) {
  byId("status").textContent = message;
}

// Corrections

// A speaker is an index into `names`, so a new name changes neither lane, colour nor key.
let state = { names: speakers, owners: turns.map((turn) => speakers.indexOf(turn.row.speaker)) };
const undone = [];
const done = [];
let savedCsv = csv();

function nameOf(index) {
  return state.names[state.owners[index]];
}

function presentSpeakers() {
  return [...new Set(state.owners)].sort((a, b) => a - b);
}

function correct(description, changes) {
  done.push({ description, state, chosen });
  undone.length = 0;
  state = { ...state, ...changes };
  draw();
  tell(description);
}

/** Undoes or redoes the last correction in `from`. */
function restore(from, to, verb) {
  const step = from.pop();
  if (!step) return;
  to.push({ ...step, state });
  state = step.state;
  draw();
  goTo(step.chosen);
  tell(`${verb}: ${step.description}`);
}

function rename(speaker, name) {
  const old = state.names[speaker];
  const other = presentSpeakers().find((each) => state.names[each] === name);
  if (other === undefined) {
    // A speaker who has no turns left gives up the name.
    const names = state.names.map((each) => (each === name ? null : each));
    correct(`Renamed ${old} to ${name}.`, { names: names.with(speaker, name) });
  } else if (other !== speaker) {
    const owners = state.owners.map((each) => (each === speaker ? other : each));
    correct(`Merged ${old} into ${name}.`, { owners });
  }
}

function give(index, name) {
  if (name === nameOf(index)) return;
  const names = state.names.includes(name) ? state.names : [...state.names, name];
  const owners = state.owners.with(index, names.indexOf(name));
  correct(`Gave turn ${index + 1} to ${name}.`, { names, owners });
}

/** Asks for a new name, or that of anyone but `speaker`, and passes it to `use`. */
function askName(question, heading, speaker, suggestion, use) {
  const answer = (name) => {
    dialog.close();
    use(name);
    list.focus();
  };
  const others = presentSpeakers().filter((each) => each !== speaker);
  const buttons = others.map((each) => {
    const button = element("button", "name", state.names[each]);
    return Object.assign(button, { type: "button", onclick: () => answer(state.names[each]) });
  });
  byId("question").textContent = question;
  byId("others-heading").textContent = others.length ? heading : "";
  byId("others").replaceChildren(...buttons);
  byId("name").value = suggestion;
  dialog.onsubmit = (event) => {
    event.preventDefault();
    answer(visible(byId("name").value.trim()));
  };
  dialog.showModal();
  byId("name").select();
}

function askToRename(speaker) {
  const old = state.names[speaker];
  askName(`Rename ${old} to:`, "Or merge into:", speaker, old, (name) => rename(speaker, name));
}

function askToGive(index) {
  const question = `Give turn ${index + 1} to a new speaker:`;
  askName(question, "Or to:", state.owners[index], "", (name) => give(index, name));
}

function csv() {
  const columns = ["file", "start", "end", "speaker"];
  if (turns.some((turn) => turn.row.channel)) columns.push("channel");
  const lines = turns.map((turn, index) => {
    const row = { ...turn.row, speaker: nameOf(index) };
    return columns.map((column) => csvCell(row[column] ?? ""));
  });
  return [columns, ...lines].map((cells) => cells.join(",") + "\n").join("");
}

function save() {
  savedCsv = csv();
  const href = URL.createObjectURL(new Blob([savedCsv], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: csvName }).click();
  drawButtons();
  tell(`Sent ${csvName} to your downloads. This page itself does not keep corrections.`);
}

// Drawing

const percent = (time) => `${(100 * time) / seconds}%`;
const hue = (speaker) => HUES[speaker] ?? (speaker * 137.5) % 360;

const bars = turns.map((turn, index) => {
  const bar = element("div", "bar");
  bar.style.left = percent(turn.start);
  bar.style.width = percent(turn.end - turn.start);
  bar.onclick = (event) => clickTurn(index, event);
  return bar;
});

const rows = turns.map((turn, index) => {
  const row = element(
    "div",
    "turn",
    element("span", "figure", clock(turn.start, 1)),
    element("span", "name"),
    element("span", "words", turn.words),
    element("span", "figure length", `${(turn.end - turn.start).toFixed(2)} s`),
  );
  row.id = `turn-${index + 1}`;
  row.setAttribute("role", "option");
  row.onclick = (event) => clickTurn(index, event);
  list.append(row);
  return row;
});

/** Time in which a speaker's own turns overlap counts once. */
function talkingTime(speaker) {
  let total = 0;
  let reached = 0;
  for (const turn of turns.filter((_, index) => state.owners[index] === speaker)) {
    total += Math.max(0, turn.end - Math.max(turn.start, reached));
    reached = Math.max(reached, turn.end);
  }
  return total;
}

function laneRow(speaker, allTalk) {
  const name = element("button", "name", state.names[speaker]);
  name.title = `Rename or merge ${state.names[speaker]}`;
  name.onclick = () => askToRename(speaker);
  const time = talkingTime(speaker);
  const share = Math.round((100 * time) / (allTalk || 1));
  const label = element("div", "label", name, element("span", "figure", `${clock(time)} (${share}%)`));
  if (speaker < 9) label.prepend(element("kbd", "", String(speaker + 1)));
  const lane = element("div", "lane", ...bars.filter((_, index) => state.owners[index] === speaker));
  const row = element("div", "row", label, lane);
  row.style.setProperty("--hue", hue(speaker));
  return row;
}

function draw() {
  const present = presentSpeakers();
  const allTalk = present.reduce((sum, speaker) => sum + talkingTime(speaker), 0);
  const { scrollTop } = timeline;
  byId("lanes").replaceChildren(...present.map((speaker) => laneRow(speaker, allTalk)));
  timeline.scrollTop = scrollTop;
  turns.forEach((turn, index) => {
    bars[index].title = `${nameOf(index)}, ${clock(turn.start, 2)} to ${clock(turn.end, 2)}`;
    const name = rows[index].querySelector(".name");
    if (name.textContent !== nameOf(index)) name.textContent = nameOf(index);
    rows[index].style.setProperty("--hue", hue(state.owners[index]));
  });
  drawButtons();
}

function drawButtons() {
  const focused = document.activeElement;
  byId("undo").disabled = !done.length;
  byId("redo").disabled = !undone.length;
  byId("give").disabled = byId("number").disabled = !turns.length;
  byId("save").classList.toggle("unsaved", csv() !== savedCsv);
  if (focused.disabled) list.focus();
}

// The timeline

/** How many times wider than its window the timeline is. */
let zoom = 1;
const windowPixels = () => Math.max(1, timeline.clientWidth - byId("zoom").offsetWidth);
const pixels = (time) => (time / seconds) * zoom * windowPixels();

function inView(time) {
  const x = pixels(time) - timeline.scrollLeft;
  return x >= -1 && x <= windowPixels() + 1;
}

function scrollToTime(time) {
  timeline.scrollLeft = pixels(time) - windowPixels() / 4;
}

/** The player's position stays where it is on the screen or, if that is out of view, the middle. */
function zoomTo(wanted) {
  const middle = (timeline.scrollLeft + windowPixels() / 2) / pixels(1);
  const anchor = inView(audio.currentTime) ? audio.currentTime : middle;
  const x = pixels(anchor) - timeline.scrollLeft;
  zoom = Math.max(1, Math.min(wanted, (MOST_PIXELS_PER_SECOND * seconds) / windowPixels()));
  byId("sheet").style.setProperty("--zoom", zoom);
  timeline.scrollLeft = pixels(anchor) - x;
  drawAxis();
}

/** Only the ticks in view, since a long recording has thousands. */
function drawAxis() {
  const step = TICK_SECONDS.find((each) => pixels(each) >= TICK_PIXELS) ?? TICK_SECONDS.at(-1);
  const last = Math.min(timeline.scrollLeft + windowPixels(), pixels(seconds) - TICK_PIXELS / 2);
  const ticks = [];
  for (let n = Math.ceil(timeline.scrollLeft / pixels(step)); pixels(n * step) < last; n++) {
    ticks.push(element("span", "figure", clock(n * step)));
    ticks.at(-1).style.left = percent(n * step);
  }
  byId("axis").replaceChildren(...ticks);
}

// Choosing and playing

let chosen = 0;
/** Whether the sound stops at the end of the chosen turn. */
let oneTurn = false;
/** Where this script last moved the player, which tells its moves from the user's. */
let sought = 0;
let lastTime = 0;
let timer;

/** Marks a turn in the list and the timeline, and scrolls both to it. */
function choose(index, clicked = null) {
  if (!turns.length) return;
  rows[chosen].removeAttribute("aria-selected");
  bars[chosen].classList.remove("chosen");
  chosen = Math.max(0, Math.min(index, turns.length - 1));
  rows[chosen].setAttribute("aria-selected", "true");
  bars[chosen].classList.add("chosen");
  list.setAttribute("aria-activedescendant", rows[chosen].id);
  if (document.activeElement !== byId("number")) byId("number").value = chosen + 1;
  // What was clicked stays under the pointer, for the second click of a double click.
  if (clicked !== rows[chosen]) scrollWithin(list, rows[chosen], list.clientHeight / 4);
  if (clicked !== bars[chosen]) {
    scrollWithin(timeline, bars[chosen], byId("scale").offsetHeight);
    if (!inView(turns[chosen].start) || !inView(turns[chosen].end)) scrollToTime(turns[chosen].start);
  }
}

/** Unlike scrollIntoView, this never moves the page around the box. */
function scrollWithin(box, child, margin) {
  const top = child.getBoundingClientRect().top - box.getBoundingClientRect().top;
  const below = top + child.offsetHeight + margin - box.clientHeight;
  box.scrollTop += Math.min(top - margin, Math.max(0, below));
}

function goTo(index, clicked = null) {
  if (!turns.length) return;
  choose(index, clicked);
  audio.currentTime = sought = turns[chosen].start;
}

function play(onlyChosen) {
  oneTurn = onlyChosen;
  audio.play().catch((error) => {
    // A pause that comes before the sound has started aborts it, which is no fault.
    if (error.name !== "AbortError") tell(`The sound cannot be played: ${error.message}`);
  });
}

function clickTurn(index, event) {
  list.focus({ preventScroll: true });
  if (index === chosen && !audio.paused && event.detail < 2) return audio.pause();
  goTo(index, event.currentTarget);
  play(true);
}

/** Chooses the turn that is heard at `time`, or else the last one before it. */
function follow(time) {
  const holds = (turn) => turn.start <= time + 0.001 && time < turn.end;
  if (!turns.length || holds(turns[chosen])) return;
  let index = turns.findLastIndex(holds);
  if (index < 0) index = Math.max(0, turns.findLastIndex((turn) => turn.start <= time));
  if (index !== chosen) choose(index);
}

function drawCursor() {
  const time = Math.min(audio.currentTime, seconds);
  byId("cursor").style.setProperty("--played", time / seconds);
  // A user who has scrolled away from the cursor is not pulled back.
  if (inView(lastTime) && !inView(time) && !audio.seeking) scrollToTime(time);
  lastTime = time;
}

function whilePlaying() {
  if (audio.seeking || audio.paused) return;
  if (!oneTurn) {
    follow(audio.currentTime);
  } else if (audio.currentTime >= turns[chosen].end) {
    audio.pause();
  }
  drawCursor();
}

// The player's own timeupdate event comes only four times a second, too seldom to end a turn.
audio.onplay = () => (timer ??= setInterval(whilePlaying, 15));
audio.onpause = () => {
  if (!audio.paused) return;
  clearInterval(timer);
  timer = undefined;
  oneTurn = false;
};
audio.onseeking = () => {
  if (sought === null || Math.abs(audio.currentTime - sought) > 0.05) {
    sought = null;
    oneTurn = false;
    follow(audio.currentTime);
    if (!inView(audio.currentTime)) scrollToTime(audio.currentTime);
  }
  drawCursor();
};

// Controls

const undo = () => restore(done, undone, "Undone");
const redo = () => restore(undone, done, "Redone");
const zoomIn = () => zoomTo(zoom * 2);
const zoomOut = () => zoomTo(zoom / 2);

const LIST_KEYS = {
  arrowdown: () => goTo(chosen + 1),
  arrowup: () => goTo(chosen - 1),
  pagedown: () => goTo(chosen + 10),
  pageup: () => goTo(chosen - 10),
  home: () => goTo(0),
  end: () => goTo(turns.length - 1),
  enter: () => {
    goTo(chosen);
    play(true);
  },
  " ": () => (audio.paused ? play(false) : audio.pause()),
  g: () => askToGive(chosen),
  r: () => askToRename(state.owners[chosen]),
  t: () => {
    byId("number").focus();
    byId("number").select();
  },
  "+": zoomIn,
  "=": zoomIn,
  "-": zoomOut,
};

function actionFor(event) {
  const key = event.key.toLowerCase();
  if (dialog.open || event.altKey) return null;
  if (event.ctrlKey || event.metaKey) return { z: event.shiftKey ? redo : undo, y: redo, s: save }[key];
  if (event.target === byId("number") && key === "enter") return () => list.focus();
  if (![list, document.body].includes(event.target) || !turns.length) return null;
  const name = /^[1-9]$/.test(key) && state.names[key - 1];
  return name ? () => give(chosen, name) : LIST_KEYS[key];
}

document.onkeydown = (event) => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
};
byId("undo").onclick = undo;
byId("redo").onclick = redo;
byId("save").onclick = save;
byId("give").onclick = () => askToGive(chosen);
byId("cancel").onclick = () => dialog.close();
byId("zoom-in").onclick = zoomIn;
byId("zoom-out").onclick = zoomOut;
byId("zoom-all").onclick = () => zoomTo(1);
byId("number").oninput = ({ target }) => target.value && goTo(Math.round(target.value) - 1);
byId("number").onblur = ({ target }) => (target.value = chosen + 1);
byId("axis").onclick = (event) => {
  audio.currentTime = (event.clientX - byId("axis").getBoundingClientRect().left) / pixels(1);
};
timeline.onscroll = window.onresize = drawAxis;
window.onbeforeunload = (event) => {
  if (csv() !== savedCsv) event.preventDefault();
};

// Opening

const sound = atob(byId("sound").textContent);
const bytes = new Uint8Array(sound.length);
for (let i = 0; i < sound.length; i++) bytes[i] = sound.charCodeAt(i);
audio.src = URL.createObjectURL(new Blob([bytes], { type: "audio/webm" }));

draw();
// Three turns in four start out wide enough to click.
const lengths = turns.map((turn) => turn.end - turn.start).sort((a, b) => a - b);
zoomTo(SHORT_TURN_PIXELS / pixels(lengths[Math.floor(lengths.length / 4)] || seconds));
choose(0);
