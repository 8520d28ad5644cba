// The timeline: a lane for each speaker, which zooms and scrolls.

const HUES = [245, 48, 165, 346, 85, 295];
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200];
const TICK_PIXELS = 75;
const SHORT_TURN_PIXELS = 16;
const MOST_PIXELS_PER_SECOND = 300;

const timeline = byId("timeline");
/** The recording that is shown, as `view` in view.py gives it. */
let view = null;
/** Its speakers' names. An edit leaves the others in their places, and so with their colours. */
let lanes = [];
/** How many times wider than its window the timeline is. */
let zoom = 1;

const percent = (time) => `${(100 * time) / view.seconds}%`;
const windowPixels = () => Math.max(1, timeline.clientWidth - byId("zoom").offsetWidth);
const pixels = (time) => (time / view.seconds) * zoom * windowPixels();

function timeAt(event) {
  const time = (event.clientX - byId("axis").getBoundingClientRect().left) / pixels(1);
  return Math.max(0, Math.min(Math.round(time * 100) / 100, view.seconds));
}

function colour(shown, speaker) {
  const lane = lanes.indexOf(speaker);
  if (lane >= 0) shown.style.setProperty("--hue", HUES[lane] ?? (lane * 137.5) % 360);
  return shown;
}

/** Someone new takes the first place that has become free, as after a renaming. */
function placeSpeakers() {
  const names = view.speakers.map(([name]) => name);
  const added = names.filter((name) => !lanes.includes(name));
  lanes = [...lanes.map((name) => (names.includes(name) ? name : added.shift())), ...added];
}

function bar(start, end, title) {
  const made = element("div", "bar");
  made.style.left = percent(start);
  made.style.width = percent(end - start);
  made.title = `${title}, ${clock(start, 2)} to ${clock(end, 2)}`;
  return Object.assign(made, { times: { start, end } });
}

/** `labelOf` gives the elements that stand for a speaker beside their lane. */
function drawLanes(labelOf) {
  const talk = new Map(view.speakers);
  const allTalk = view.speakers.reduce((sum, [, seconds]) => sum + seconds, 0) || 1;
  const rows = lanes.filter(Boolean).map((name) => {
    const share = `${clock(talk.get(name))} (${Math.round((100 * talk.get(name)) / allTalk)}%)`;
    const label = element("div", "label", ...labelOf(name), element("span", "figure", share));
    const turns = view.turns.filter(([, , speaker]) => speaker === name);
    const lane = element("div", "lane", ...turns.map(([start, end]) => bar(start, end, name)));
    return colour(element("div", "row", label, lane), name);
  });
  if (view.withheld.length) {
    const bars = view.withheld.map(([start, end]) => bar(start, end, "Withheld"));
    rows.push(element("div", "row withheld", element("div", "label", "Withheld"), element("div", "lane", ...bars)));
  }
  const { scrollTop } = timeline;
  byId("lanes").replaceChildren(...rows);
  timeline.scrollTop = scrollTop;
}

/** Puts the cursor or the band of what is chosen at these times. */
function place(id, start, end = start) {
  byId(id).style.setProperty("--start", Math.min(start / view.seconds, 1));
  byId(id).style.setProperty("--length", (Math.min(end, view.seconds) - start) / view.seconds);
}

function inView(time) {
  const x = pixels(time) - timeline.scrollLeft;
  return x >= -1 && x <= windowPixels() + 1;
}

function scrollToTime(time) {
  timeline.scrollLeft = pixels(time) - windowPixels() / 4;
}

/** The time `anchor` stays where it is on the screen or, if that is out of view, the middle. */
function zoomTo(wanted, anchor) {
  const fixed = inView(anchor) ? anchor : (timeline.scrollLeft + windowPixels() / 2) / pixels(1);
  const x = pixels(fixed) - timeline.scrollLeft;
  zoom = Math.max(1, Math.min(wanted, (MOST_PIXELS_PER_SECOND * view.seconds) / windowPixels()));
  byId("sheet").style.setProperty("--zoom", zoom);
  timeline.scrollLeft = pixels(fixed) - x;
  drawAxis();
}

/** So that three turns in four are wide enough to click. */
function zoomToTurns() {
  const lengths = view.turns.map(([start, end]) => end - start).sort((a, b) => a - b);
  const short = lengths[Math.floor(lengths.length / 4)] || view.seconds;
  timeline.scrollLeft = 0;
  zoomTo((zoom * SHORT_TURN_PIXELS) / pixels(short), 0);
}

/** Only the ticks in view, since a long recording has thousands. */
function drawAxis() {
  if (!view || !timeline.clientWidth) return;
  const step = TICK_SECONDS.find((tick) => pixels(tick) >= TICK_PIXELS) ?? TICK_SECONDS.at(-1);
  const last = Math.min(timeline.scrollLeft + windowPixels(), pixels(view.seconds) - TICK_PIXELS / 2);
  const ticks = [];
  for (let n = Math.ceil(timeline.scrollLeft / pixels(step)); pixels(n * step) < last; n++) {
    ticks.push(element("span", "figure", clock(n * step)));
    ticks.at(-1).style.left = percent(n * step);
  }
  byId("axis").replaceChildren(...ticks);
}

timeline.onscroll = window.onresize = drawAxis;
