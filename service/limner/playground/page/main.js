// Connects the controls to the service.

import { Pad } from "./pad.js";
import { byId, element, showExplanation, showMessage } from "./render.js";

const MAX_FILE_BYTES = 64 * 2 ** 20;

let picture = null; // gives the bytes to explain; null while the pad is empty
let isAsking = false;
let isStale = false;

const pad = new Pad(byId("pad"), byId("pen"), () => explain(() => pad.png()));

async function call(path, options) {
  const reply = await fetch(path, options).catch(() => {
    throw new Error("The playground has stopped. Start `limner playground` again.");
  });
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.error);
  return body;
}

// One request at a time, and then one more for whatever changed meanwhile.
async function explain(next) {
  picture = next;
  isStale = true;
  if (isAsking) return;
  isAsking = true;
  while (isStale && picture) {
    isStale = false;
    try {
      const model = encodeURIComponent(byId("model").value);
      const view = await call(`api/explain?model=${model}`, { method: "POST", body: picture() });
      if (picture) showExplanation(view);
    } catch (error) {
      if (picture) showMessage("error", "No answer", error.message);
    }
  }
  isAsking = false;
}

function clear() {
  picture = null;
  pad.clear();
  showMessage("empty", "Draw something", "Or choose a sample, or open a photo. The reasons appear as you draw.");
}

// The service gets the file itself, so formats that the browser cannot show work too.
async function open(file) {
  if (!file) return;
  clear();
  if (file.size > MAX_FILE_BYTES) return showMessage("error", "No answer", "The file is over 64 MiB.");
  await createImageBitmap(file).then((bitmap) => pad.show(bitmap), () => {});
  explain(() => file);
}

const openSample = async (path) => open(await (await fetch(path)).blob());

function sampleButton(path) {
  const alt = `Sample: ${path.match(/([^/]+)\.png$/)[1]}`;
  const button = element("button", "", Object.assign(new Image(), { src: path, alt }));
  button.addEventListener("click", () => openSample(path));
  return button;
}

byId("clear").addEventListener("click", clear);
byId("erase").addEventListener("click", ({ target }) => {
  pad.isErasing = !pad.isErasing;
  target.setAttribute("aria-pressed", pad.isErasing);
});
byId("brush").addEventListener("input", ({ target }) => (pad.brush = Number(target.value)));
byId("model").addEventListener("change", () => explain(picture));
byId("open").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", async ({ target }) => {
  await open(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
document.addEventListener("paste", (event) => open(event.clipboardData.files[0]));
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("is-dropping", name === "dragover");
    if (name === "drop") open(event.dataTransfer.files[0]);
  });
}

clear();
try {
  const { models, chosen, samples } = await call("api/models");
  byId("model").append(...models.map((name) => new Option(name, name, false, name === chosen)));
  byId("samples").append(...samples.map(sampleButton));
  if (chosen?.startsWith("fashion")) await openSample(samples[0]);
} catch (error) {
  showMessage("error", "No server", error.message);
}
