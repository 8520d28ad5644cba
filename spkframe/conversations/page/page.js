// A recording on the page: choosing rows, words or time, hearing them, and showing a search's hits.

const audio = document.querySelector("audio");
const list = byId("list");

/** What the saved page and the review page each do in their own way. */
const page = {
  labelOf: (name) => [element("span", "name", name)],
  /** Is given the words that were typed. */
  search: null,
  /** Actions by key: while a recording is shown, and always. */
  recordingKeys: {},
  keys: {},
};

function showView(id) {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== id;
  if (id !== "recording") audio.pause();
}

// The list

/** What can be chosen, in order: each word or, without a transcript, each turn. */
let units = [];
/** Each row's element, and the numbers of its first and last unit. */
let rows = [];

function drawList() {
  [units, rows] = [[], []];
  const drawn = view.rows.map((row) => {
    const words = row.words.map(([text]) => element("span", "word", text));
    const said = element("span", "words", ...(row.is_withheld ? ["[withheld]"] : words));
    const start = element("span", "figure", clock(row.start, 1));
    const shown = element("div", "turn", start, element("span", "name", row.speaker ?? ""), said);
    if (row.is_withheld) {
      shown.classList.add("withheld");
      return shown;
    }
    if (!words.length) said.append(element("span", "figure", `${(row.end - row.start).toFixed(2)} s`));
    const first = units.length;
    const timed = words.length ? row.words : [["", row.start, row.end]];
    timed.forEach(([, start, end], n) => units.push({ start, end, row: rows.length, shown: words[n] }));
    words.forEach((word, n) => (word.unit = first + n));
    shown.id = `row-${rows.length + 1}`;
    shown.role = "option";
    shown.row = rows.length;
    rows.push({ ...row, shown, first, last: units.length - 1 });
    return colour(shown, row.speaker);
  });
  const { scrollTop } = list;
  list.replaceChildren(...drawn);
  list.scrollTop = scrollTop;
}

/** With `isSame`, it is the recording that is already shown, and what was chosen stays so. */
function showRecording(shown, isSame = false) {
  const count = units.length;
  const hadTranscript = view?.has_transcript;
  view = shown;
  if (!isSame) lanes = [];
  showView("recording");
  byId("note").textContent = view.note;
  placeSpeakers();
  drawLanes(page.labelOf);
  drawList();
  if (!isSame) {
    list.scrollTop = 0;
    zoomToTurns();
    chooseTime(0, 0);
    chooseRow(0);
  } else if (chosen.isUnits && hadTranscript && view.has_transcript && count === units.length) {
    chooseUnits(chosen.anchor, chosen.head, { scrolls: false });
  } else {
    const same = rows.find((row) => row.start === chosen.start && row.end === chosen.end);
    if (same) chooseUnits(same.first, same.last, { scrolls: false });
    else chooseTime(chosen.start, chosen.end);
  }
}

// Choosing

/** A time. If `isUnits`, it is that of the units from `anchor` to `head`, which may come first. */
let chosen = { start: 0, end: 0, anchor: 0, head: 0, isUnits: false };
let marked = [];

function chooseUnits(anchor, head, { scrolls = true } = {}) {
  if (!units.length) return;
  [anchor, head] = [anchor, head].map((unit) => Math.max(0, Math.min(unit, units.length - 1)));
  const within = units.slice(Math.min(anchor, head), Math.max(anchor, head) + 1);
  const start = within.reduce((least, unit) => Math.min(least, unit.start), Infinity);
  const end = within.reduce((most, unit) => Math.max(most, unit.end), 0);
  chosen = { start, end, anchor, head, isUnits: true };
  mark(within);
  if (scrolls) scrollToRow(units[head].row);
  if (!inView(start) || !inView(end)) scrollToTime(start);
}

function chooseRow(number, options) {
  const row = rows[Math.max(0, Math.min(number, rows.length - 1))];
  if (row) chooseUnits(row.first, row.last, options);
}

/** Keeps the anchor, and takes in all of this row. */
function extendToRow(number) {
  const row = rows[Math.max(0, Math.min(number, rows.length - 1))];
  if (!row) return;
  const held = rows[units[chosen.anchor].row];
  const isBackwards = row.first < held.first;
  const isWhole = [held.first, held.last].includes(chosen.anchor);
  const anchor = isWhole ? held[isBackwards ? "last" : "first"] : chosen.anchor;
  chooseUnits(anchor, isBackwards ? row.first : row.last);
}

/** The list marks the words that are said during it, or else goes to the nearest row. */
function chooseTime(start, end, { isTyped = false } = {}) {
  const middle = (unit) => (unit.start + unit.end) / 2;
  const within = units.filter((unit) => start <= middle(unit) && middle(unit) <= end);
  const near = Math.max(0, within.length ? units.indexOf(within[0]) : unitAt(start));
  chosen = { start, end, anchor: near, head: near, isUnits: false, isTyped };
  mark(within);
  if (units.length) scrollToRow(units[near].row);
}

const unitAt = (time) => units.findLastIndex((unit) => unit.start <= time + 0.001);
const currentRow = () => units[chosen.head]?.row ?? 0;

function mark(within) {
  for (const unit of marked) {
    unit.shown?.classList.remove("chosen");
    unit.rowShown.removeAttribute("aria-selected");
  }
  marked = within.map((unit) => ({ ...unit, rowShown: rows[unit.row].shown }));
  for (const unit of marked) {
    unit.shown?.classList.add("chosen");
    unit.rowShown.setAttribute("aria-selected", "true");
  }
  if (rows.length) list.setAttribute("aria-activedescendant", rows[currentRow()].shown.id);
  place("band", chosen.start, chosen.end);
  if (chosen.isTyped) return;
  byId("from").value = clock(chosen.start, 2);
  byId("to").value = clock(chosen.end, 2);
}

/** Unlike scrollIntoView, this never moves the page around the list. */
function scrollToRow(number) {
  const { shown } = rows[number];
  const margin = list.clientHeight / 4;
  const top = shown.getBoundingClientRect().top - list.getBoundingClientRect().top;
  const below = top + shown.offsetHeight + margin - list.clientHeight;
  list.scrollTop += Math.min(top - margin, Math.max(0, below));
}

/** The first and last word that the browser has selected, by a drag or a double click up to `y`. */
function selectedWords(y) {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  const holdsText = (word) => {
    const text = word.firstChild;
    const from = range.startContainer === text ? range.startOffset : 0;
    const to = range.endContainer === text ? range.endOffset : text.length;
    return range.intersectsNode(text) && text.data.slice(from, to).trim();
  };
  let words = units.map((unit) => unit.shown).filter((word) => word && holdsText(word));
  // A drag that leaves the list selects all the rest of it, which the user has not seen.
  const { top, bottom } = list.getBoundingClientRect();
  if (y > bottom) words = words.filter((word) => word.getBoundingClientRect().top < bottom);
  if (y < top) words = words.filter((word) => word.getBoundingClientRect().bottom > top);
  if (y > bottom || y < top) selection.removeAllRanges();
  return words.length ? [words[0].unit, words.at(-1).unit] : null;
}

list.onmousedown = (down) => {
  if (down.button) return;
  if (down.shiftKey) down.preventDefault(); // It would also select text.
  else if (down.detail === 1) getSelection().removeAllRanges();
  list.focus({ preventScroll: true });
  const row = down.target.closest(".turn")?.row;
  // A drag may end outside the list.
  document.onmouseup = (up) => {
    document.onmouseup = null;
    const words = down.shiftKey || down.target === list ? null : selectedWords(up.clientY);
    // What was clicked stays under the pointer, for the second click of a double click.
    if (words) chooseUnits(...words, { scrolls: false });
    else if (row === undefined) return;
    else if (down.shiftKey) extendToRow(row);
    else chooseRow(row, { scrolls: false });
    hearChosen();
  };
};

/** A click on a bar chooses that turn, and a drag chooses a time. */
byId("sheet").onpointerdown = (down) => {
  if (down.button || !down.target.closest(".lane, #axis")) return;
  list.focus({ preventScroll: true });
  const from = timeAt(down);
  let isDrag = false;
  document.onpointermove = (move) => {
    isDrag ||= Math.abs(move.clientX - down.clientX) > 4;
    if (isDrag) chooseTime(Math.min(from, timeAt(move)), Math.max(from, timeAt(move)));
  };
  document.onpointerup = document.onpointercancel = (up) => {
    document.onpointermove = document.onpointerup = document.onpointercancel = null;
    const { times } = down.target;
    if (up.type === "pointercancel") return;
    if (times && !isDrag) chooseTime(times.start, times.end);
    if (times || isDrag) hearChosen();
    else play(from, null);
  };
};

/** A time that cannot be read chooses nothing, so that no key acts on the earlier choice. */
byId("from").onchange = byId("to").onchange = () => {
  const typed = [byId("from").value, byId("to").value];
  const [start, end] = typed.map((text) => Math.min(secondsOf(text), view.seconds));
  if (Number.isNaN(start + end)) {
    chooseTime(chosen.start, chosen.start, { isTyped: true });
    tell("Type a time such as 1:05.5, or seconds.", true);
  } else {
    chooseTime(start, Math.max(start, end), { isTyped: true });
    if (!inView(start)) scrollToTime(start);
  }
};

// Playing

/** Where the sound stops. With null it plays on, and the list follows it. */
let stopAt = null;
/** What was chosen when the sound last began, or what it has led to since. */
let playedFor = null;
let timer;

function play(start, end) {
  audio.currentTime = start;
  stopAt = end;
  playedFor = chosen.start;
  audio.play().catch((error) => {
    // A pause before the sound has started is no fault, nor is a browser that waits for a click.
    if (["AbortError", "NotAllowedError"].includes(error.name)) return;
    tell(`The sound cannot be played. ${view.audio_error ?? error.message}`, true);
  });
}

const hearChosen = () => play(chosen.start, chosen.end);

function playOnOrPause() {
  if (!audio.paused) audio.pause();
  else play(playedFor === chosen.start ? audio.currentTime : chosen.start, null);
}

function whilePlaying() {
  if (audio.seeking || audio.paused || audio.readyState < audio.HAVE_CURRENT_DATA) return;
  const time = audio.currentTime;
  place("cursor", time);
  if (stopAt !== null) {
    if (time >= stopAt) audio.pause();
    return;
  }
  const heard = units[unitAt(time)];
  if (playedFor !== chosen.start) {
    play(chosen.start, null); // The user has chosen something else.
  } else if (heard && heard.row !== currentRow() && !(chosen.start <= time && time < chosen.end)) {
    chooseRow(heard.row);
    playedFor = chosen.start;
  }
}

// The player's own timeupdate event comes only four times a second, too seldom to end a word.
audio.onplay = () => {
  timer ??= setInterval(whilePlaying, 15);
  byId("play").textContent = audio.readyState < audio.HAVE_METADATA ? "Loading…" : "Pause";
};
audio.onplaying = () => (byId("play").textContent = "Pause");
audio.onpause = audio.onemptied = () => {
  if (!audio.paused) return;
  clearInterval(timer);
  timer = undefined;
  byId("play").textContent = "Play on";
};

// Searching

/** `hits` have a row's `start`, `speaker` and `text`, and perhaps a `file`. `open` is given one. */
function showHits(query, hits, open, searchOn = null) {
  const drawn = hits.map((hit) => {
    const where = element("span", "figure", `${hit.file ?? ""} ${clock(hit.start)}`);
    const said = element("span", "words", hit.text);
    return button("hit", () => open(hit), where, element("span", "name", hit.speaker ?? ""), said);
  });
  byId("found-heading").replaceChildren(`${counted(hits.length, "hit")}${searchOn ? " so far" : ""} for `, element("q", "", query));
  byId("hits").replaceChildren(...drawn);
  byId("more-hits").hidden = !searchOn;
  byId("more-hits").onclick = searchOn;
  showView("found");
}

/** Chooses the row of a hit in the recording that is shown, and plays it. */
function hearRowAt(start) {
  const exact = rows.findIndex((row) => row.start === start);
  chooseRow(exact < 0 ? (units[unitAt(start)]?.row ?? 0) : exact);
  list.focus({ preventScroll: true });
  hearChosen();
}

byId("search").onsubmit = (event) => {
  event.preventDefault();
  page.search(byId("query").value.trim());
};

// Keys

const zoomIn = () => zoomTo(zoom * 2, chosen.start);
const zoomOut = () => zoomTo(zoom / 2, chosen.start);
const toRow = (number) => (event) => (event.shiftKey ? extendToRow : chooseRow)(number());

function toWord(step) {
  return ({ shiftKey }) => {
    const { anchor, head } = chosen;
    // From several words, the first step is to the first or the last of them.
    const edge = step > 0 ? Math.min(anchor, head) : Math.max(anchor, head);
    const next = anchor === head ? head + step : edge;
    if (shiftKey) chooseUnits(anchor, head + step);
    else chooseUnits(next, next);
  };
}

Object.assign(page.recordingKeys, {
  arrowdown: toRow(() => currentRow() + 1),
  arrowup: toRow(() => currentRow() - 1),
  pagedown: toRow(() => currentRow() + 10),
  pageup: toRow(() => currentRow() - 10),
  home: toRow(() => 0),
  end: toRow(() => rows.length - 1),
  arrowright: toWord(1),
  arrowleft: toWord(-1),
  enter: hearChosen,
  " ": playOnOrPause,
  t: () => byId("from").select(),
  "+": zoomIn,
  "=": zoomIn,
  "-": zoomOut,
});
page.keys["/"] = () => byId("query").select();

function actionFor(event) {
  const key = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key?.toLowerCase();
  if (document.querySelector("dialog[open]") || event.altKey) return null;
  if (event.target.matches("input")) {
    const leaves = key === "escape" || (key === "enter" && event.target.matches(".time"));
    return leaves ? () => event.target.blur() : null;
  }
  // Only the Tab key leaves the focus on a button or a link, and then these two press it.
  if (event.target.matches("button, a") && ["enter", " "].includes(key)) return null;
  return (!byId("recording").hidden && page.recordingKeys[key]) || page.keys[key];
}

document.onkeydown = (event) => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (event.key.startsWith("Arrow")) getSelection().removeAllRanges();
  action(event);
};
// A button that is clicked gives up the focus at once, or Enter would press it again.
document.addEventListener("click", (event) => event.detail && event.target.closest("button, a")?.blur(), true);

byId("play").onclick = playOnOrPause;
byId("hear").onclick = hearChosen;
byId("zoom-in").onclick = zoomIn;
byId("zoom-out").onclick = zoomOut;
byId("zoom-all").onclick = () => zoomTo(1, 0);
