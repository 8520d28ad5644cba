// The saved page, which holds one recording and its sound.

page.search = (query) => {
  const wanted = folded(query);
  if (!wanted) return showView("recording");
  const texts = rows.map((row) => row.words.map(([text]) => text).join("").trim());
  const hits = rows.flatMap((row, number) => {
    // Words that go on in the next row count for this one.
    const at = folded(`${texts[number]} ${texts[number + 1] ?? ""}`).indexOf(wanted);
    return at >= 0 && at < folded(texts[number]).length ? [{ ...row, text: texts[number] }] : [];
  });
  showHits(query, hits, (hit) => {
    showView("recording");
    hearRowAt(hit.start);
  });
};
byId("query").oninput = ({ target }) => target.value || showView("recording");
page.keys.escape = () => showView("recording");

const sound = atob(byId("sound").textContent);
const bytes = new Uint8Array(sound.length);
for (let i = 0; i < sound.length; i++) bytes[i] = sound.charCodeAt(i);
audio.src = URL.createObjectURL(new Blob([bytes], { type: "audio/webm" }));

showRecording(JSON.parse(byId("data").textContent));
byId("search").hidden = !view.has_transcript;
