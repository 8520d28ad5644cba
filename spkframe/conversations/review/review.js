// The review page. It shows what the server has, and each edit is a request to change that.

const POLL_MILLISECONDS = 1000;
const SHOWN_PAIRS = 5;
const LOADING = "Reading…";
const NO_ANSWER = "spkframe review does not answer. Start it again, and open its new address.";
const EXPORTS = {
  "transcript.txt": "Transcript",
  "transcript.srt": "Subtitles (SRT)",
  "transcript.vtt": "Subtitles (WebVTT)",
  "transcript.json": "Transcript (JSON)",
  "turns.csv": "Turns (CSV)",
  "times.csv": "Talking times (CSV)",
  "page.html": "Page to share",
};

const dialog = document.querySelector("dialog");
const sample = new Audio();
/** Of the file, as it was when the view was drawn. */
let state = {};
/** The key of the recording that is shown, or was last. */
let openKey = null;
/** Counts the views that were asked for, so that a late answer to an earlier one is dropped. */
let drawing = 0;

// The server

async function request(path, parameters = {}, body = undefined) {
  const sent = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let response;
  try {
    response = await fetch(`${path}?${new URLSearchParams(parameters)}`, sent);
  } catch {
    throw Object.assign(new Error(NO_ANSWER), { isUnanswered: true });
  }
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ error: response.status === 403 ? NO_ANSWER : response.statusText }));
  throw Object.assign(new Error(refusal.error), refusal);
}

const read = async (path, parameters) => (await request(path, parameters)).json();
const failing = (error) => tell(error.message, true);

let edits = Promise.resolve();
let unsavedCount = 0;
/** The version that the next edit is for: the one that its user saw, or that their edits led to. */
let editVersion;
/** Counts the edits that were refused. Those that were waiting behind one are dropped. */
let refusals = 0;

/** Edits go one at a time. `change` may be a function, which is called when its turn comes. */
function edit(change, version = state.version) {
  const refusalsBefore = refusals;
  if (!unsavedCount++) editVersion = version;
  tell("Saving…");
  edits = edits.then(async () => {
    if (refusals === refusalsBefore) await send(typeof change === "function" ? change() : change);
    unsavedCount--;
  });
}

async function send(change) {
  try {
    const saved = await (await request("edit", {}, { ...change, version: editVersion })).json();
    editVersion = state.version = saved.version;
    // A renaming or an undoing can change whom the number of a waiting edit means.
    const isDrawn = (unsavedCount > 1 && change.kind === "give") || (await draw());
    if (isDrawn && unsavedCount === 1) tell(saved.message);
  } catch (error) {
    if (error.question) {
      tell("");
      const merges = await ask(error.question, { choices: { Merge: true } });
      tell(merges ? "Saving…" : "Nothing changed.");
      return merges && send({ ...change, merge: true });
    }
    if (!error.isUnanswered) await draw();
    refusals++;
    const verdict = error.isUnanswered ? "This edit may not have been saved." : change.kind === "undo" ? "Not undone:" : "Not saved:";
    const dropped = unsavedCount > 1 ? ` The ${counted(unsavedCount - 1, "edit")} after it went unsaved too.` : "";
    tell(`${verdict} ${error.message}${dropped}`, true);
  }
}

/** While a dialog is open, the page keeps the version that its question was about. */
async function poll() {
  const isIdle = () => !unsavedCount && !dialog.open;
  try {
    const now = isIdle() && (await read("state", byId("recording").hidden ? {} : { recording: openKey }));
    if (byId("status").textContent === NO_ANSWER && now) tell("");
    if (now && isIdle() && now.stamp !== state.stamp) {
      const wasEdited = state.version !== undefined && now.version !== state.version;
      state.stamp = now.stamp;
      if ((await draw()) && wasEdited) tell("This shows an edit that was made elsewhere.");
    }
  } catch (error) {
    if (!byId("status").textContent.endsWith(error.message)) failing(error);
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

// Questions

/** Gives the value of the choice, or the name that was typed if there is a `name` field, or null. */
function ask(question, { choices = {}, name = null, details = [] }) {
  const options = choices instanceof Map ? [...choices] : Object.entries(choices);
  return new Promise((resolve) => {
    const answer = (value) => {
      dialog.close();
      stopSample();
      document.activeElement.blur();
      resolve(value);
    };
    const cancel = button("", () => answer(null), "Cancel");
    byId("question").textContent = question;
    byId("details").replaceChildren(...details);
    byId("choices").replaceChildren(...options.map(([label, value]) => button("", () => answer(value), label)), cancel);
    byId("typing").hidden = name === null;
    byId("name").value = name ?? "";
    dialog.oncancel = () => answer(null);
    dialog.onsubmit = (event) => {
      event.preventDefault();
      answer(byId("name").value.trim());
    };
    dialog.showModal();
    if (name === null) cancel.focus();
    else byId("name").select();
  });
}

async function rename(old) {
  const name = await ask(`Name ${old}, in every recording:`, { name: old });
  if (name && name !== old) edit({ kind: "rename", old, new: name });
}

/** `whom` gives the name, when the edit's turn comes. */
function give(whom) {
  const { start, end, anchor, head, isUnits } = chosen;
  const isWords = isUnits && view.has_transcript;
  if (!isWords && start >= end) return tell("First choose a row, some words or a time.", true);
  const edges = [Math.min(anchor, head), Math.max(anchor, head)];
  const words = isWords ? edges.map((number) => [units[number].start, units[number].end]) : null;
  const recording = openKey;
  edit(() => ({ kind: "give", recording, start, end, words, name: whom() }));
}

function giveToLane(number) {
  const name = lanes[number - 1];
  if (name) give(() => lanes[number - 1] || name);
}

async function askToGive() {
  audio.pause();
  const choices = new Map(lanes.filter(Boolean).map((name) => [name, name]));
  const name = await ask(`Give ${clock(chosen.start, 1)} to ${clock(chosen.end, 1)} to:`, { name: "", choices });
  // A digit means that speaker, as it does outside the dialog.
  if (name) give(() => (/^[1-9]$/.test(name) && !lanes.includes(name) && lanes[name - 1]) || name);
}

async function remove(name) {
  const { version } = state;
  tell("Comparing voices…");
  const { warnings, lookalikes } = await read("removal", { name });
  tell("");
  const details = [
    ...(lookalikes.length ? [element("p", "", "These may be the same person, and would stay:")] : []),
    ...lookalikes.map((other) => element("div", "side", playButton(other), element("span", "name", other))),
    ...warnings.map((warning) => element("p", "", warning)),
  ];
  const question = `Erase the voice and the name of ${name}, and withhold all that they say? This cannot be undone.`;
  if (await ask(question, { choices: { "Remove for good": true }, details })) edit({ kind: "remove", name }, version);
}

async function exportFile() {
  const recording = byId("recording").hidden ? null : openKey;
  const hasWords = recording ? view.has_transcript : state.has_transcripts;
  const isOffered = (name) => (hasWords || !name.startsWith("transcript")) && (recording || name !== "page.html");
  const choices = new Map(Object.keys(EXPORTS).filter(isOffered).map((name) => [EXPORTS[name], name]));
  const kind = await ask(recording ? `Export ${view.title} as:` : "Export all the recordings as:", { choices });
  if (!kind) return;
  await edits;
  tell("Exporting…");
  const response = await request("export", recording ? { kind, recording } : { kind });
  const download = decodeURIComponent(response.headers.get("X-File-Name"));
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  tell(`Handed ${download} to the browser's downloads. ${decodeURIComponent(response.headers.get("X-Left-Out"))}`.trim());
}

// People

let playing = null;

/** Each time, it plays another of the person's stretches. */
function playButton(name) {
  const made = button("", () => playSample(made, name).catch(failing), "▶ Hear");
  return Object.assign(made, { ariaLabel: `Hear ${name}`, playedCount: 0 });
}

async function playSample(pressed, name) {
  const wasPlaying = playing === pressed;
  stopSample();
  if (wasPlaying) return;
  playing = pressed;
  pressed.textContent = "■ Stop";
  try {
    const sound = await (await request("sample", { name, number: pressed.playedCount++ })).blob();
    if (playing !== pressed) return;
    URL.revokeObjectURL(sample.src);
    sample.src = URL.createObjectURL(sound);
    await sample.play();
  } catch (error) {
    if (playing === pressed) stopSample();
    if (error.name !== "AbortError") throw error;
  }
}

function stopSample() {
  sample.pause();
  if (playing) playing.textContent = "▶ Hear";
  playing = null;
}

function nameButton(name) {
  return Object.assign(button("name", () => rename(name), name), { title: `Name ${name}` });
}

function link(text, ...parts) {
  return Object.assign(element("a", "", text), { href: `#${parts.map(encodeURIComponent).join("/")}` });
}

const tableRow = (...cells) => element("tr", "", ...cells.map(([className, content]) => element("td", className, content)));

function drawPeople({ people }) {
  const drawn = people.map(({ speaker, seconds, recordings }) => {
    const removal = state.is_archive ? button("remove", () => remove(speaker).catch(failing), "Remove") : "";
    const where = link(recordings.toLocaleString("en"), "recordings", speaker);
    return tableRow(["", playButton(speaker)], ["", nameButton(speaker)], ["figure", clock(seconds)], ["figure", where], ["", removal]);
  });
  byId("people-heading").textContent = `${people.length.toLocaleString("en")} ${people.length === 1 ? "person" : "people"}. Click a name to change it.`;
  byId("everyone").replaceChildren(...drawn);
  // The pairs come later. Until then, the old ones may be of people who are gone.
  byId("pairs").inert = true;
  showView("people");
  if (state.is_archive) drawDuplicates(new Map(people.map((person) => [person.speaker, person]))).catch(failing);
}

async function drawDuplicates(people) {
  const asked = drawing;
  const { pairs, count, version } = await read("duplicates", { most: SHOWN_PAIRS });
  if (asked !== drawing || version !== state.version) return;
  const side = (name) => {
    const { seconds, recordings } = people.get(name) ?? { seconds: 0, recordings: 0 };
    const figures = element("span", "figure", `${clock(seconds)} in ${counted(recordings, "recording")}`);
    return element("div", "side", playButton(name), element("span", "name", name), figures);
  };
  // The second click of a double click would land on the next pair.
  const once = (change) => (event) => {
    if (event.detail < 2) edit(change);
  };
  const drawn = pairs.map(({ first, second, llr, together }) => {
    const merge = button("", once({ kind: "rename", old: second, new: first, merge: true }), "Merge into ", element("bdi", "", first));
    const dismiss = button("", once({ kind: "dismiss", first, second }), "Two people");
    const both = together ? `, but both speak in ${counted(together, "recording")}` : "";
    const evidence = element("span", "figure", `Likeness (LLR) +${llr.toFixed(1)}${both}`);
    return element("div", "pair", side(first), side(second), element("div", "tools", merge, dismiss, evidence));
  });
  const shown = count > pairs.length ? `the likeliest ${pairs.length} of ${counted(count, "pair")}` : counted(count, "pair");
  byId("duplicates-heading").textContent = `Perhaps one person: ${shown}`;
  byId("pairs").replaceChildren(...drawn);
  byId("pairs").inert = false;
  byId("duplicates").hidden = !pairs.length;
}

// Recordings

function drawRecordings({ recordings }, name) {
  const listed = recordings.filter(({ people }) => !name || people.includes(name));
  const drawn = listed.map(({ key, file, people }) => {
    const names = people.flatMap((person, n) => [n ? ", " : "", element("bdi", "", person)]);
    return tableRow(["", link(file, "recording", key)], ["", element("span", "", ...names)]);
  });
  byId("recordings-heading").textContent = counted(listed.length, "recording") + (name ? ` with ${name}` : "");
  byId("all-recordings").replaceChildren(...drawn);
  showView("recordings");
}

function drawRecording(shown, key) {
  const source = `audio/${encodeURIComponent(key)}?${shown.audio_stamp}`;
  if (audio.getAttribute("src") !== source) audio.src = source;
  byId("recording-heading").textContent = shown.file;
  byId("names").replaceChildren(...shown.everyone.map((name) => new Option("", name)));
  showRecording(shown, key === openKey);
  openKey = key;
}

function drawHits(found, query, earlier = []) {
  const hits = [...earlier, ...found.hits];
  const open = (hit) => (location.hash = `recording/${hit.recording}/${hit.start}`);
  const asked = drawing;
  const searchOn = async () => {
    const more = await read("search", { query, first: found.next });
    if (asked === drawing) drawHits(more, query, hits);
  };
  byId("query").value = query;
  showHits(query, hits, open, found.next === null ? null : () => searchOn().catch(failing));
}

// Views

const VIEWS = {
  people: [() => read("people"), drawPeople],
  recordings: [() => read("recordings"), drawRecordings],
  recording: [(key) => read(`recording/${encodeURIComponent(key)}`), drawRecording],
  search: [(query) => read("search", { query }), drawHits],
};

/** The view's name and what it is about, from the address. */
let route = [];

/** Draws the view as the file is now. Gives whether it could. */
async function draw() {
  const asked = ++drawing;
  const [name, subject] = route;
  const [load, show] = Object.hasOwn(VIEWS, name) ? VIEWS[name] : VIEWS.people;
  try {
    const shown = await load(subject);
    if (asked !== drawing) return true;
    state = shown.state;
    show(shown, subject);
  } catch (error) {
    failing(error);
    // What is on the page may have been removed.
    if (!error.isUnanswered) {
      showView(null);
      state = await read("state").catch(() => state);
    }
    return false;
  }
  byId("undo").disabled = !state.can_undo;
  byId("search").hidden = !state.has_transcripts;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${name || "people"}` ? "page" : null;
  return true;
}

async function navigate() {
  if (dialog.open) dialog.oncancel();
  stopSample();
  if (!unsavedCount) tell(LOADING);
  // A waiting edit finds its speaker by number, in the view where it was made.
  while (unsavedCount) await edits;
  route = location.hash.slice(1).split("/").map(decodeURIComponent);
  const [name, , start] = route;
  const isDrawn = await draw();
  if (byId("status").textContent === LOADING) tell("");
  if (isDrawn && name === "recording" && start) hearRowAt(Number(start));
}

const undo = () => edit({ kind: "undo" });

page.labelOf = (name) => {
  const number = lanes.indexOf(name) + 1;
  return [...(number <= 9 ? [element("kbd", "", String(number))] : []), nameButton(name)];
};
page.search = (query) => {
  byId("query").blur();
  if (query) location.hash = `search/${encodeURIComponent(query)}`;
};
page.keys["ctrl+z"] = (event) => event.shiftKey || event.repeat || undo();
page.recordingKeys.g = askToGive;
page.recordingKeys.r = () => rows[currentRow()]?.speaker && rename(rows[currentRow()].speaker);
for (let number = 1; number <= 9; number++) {
  page.recordingKeys[number] = () => giveToLane(number);
}
byId("undo").onclick = undo;
byId("give").onclick = askToGive;
byId("export").onclick = () => exportFile().catch(failing);
sample.onended = stopSample;
window.onhashchange = navigate;
window.onbeforeunload = (event) => {
  if (unsavedCount) event.preventDefault();
};

await navigate();
poll();
