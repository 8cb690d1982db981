// Connects the controls to the pad, and the pad to the service.

import { Pad } from "./pad.js";
import { byId, element, showExplanation, showMessage, showModel, showModels } from "./render.js";
import { Asker, call } from "./service.js";
import { Sheet } from "./sheet.js";

const MAX_FILE_BYTES = 64 * 2 ** 20;
const REFRESH_MS = 2000;

let models = [];
let model = null;
let opening = null; // the photo on its way to the pad; a later choice replaces it

const pad = new Pad(byId("pad"), byId("pen"), explain);
const asker = new Asker({
  onWait: () => showMessage("waiting", "Waiting for the model…", "The answer will appear here."),
  onAnswer: (view) => showExplanation(view, pad.sheet.file ? model.photoHint : model.drawingHint),
  onError: (error) => showMessage("error", "No answer", error.message),
});

function notify(text) {
  byId("notice").textContent = text;
}

function explain() {
  const isEmpty = pad.isEmpty;
  byId("undo").disabled = !pad.canUndo;
  byId("ink").value = pad.ink ?? pad.sheet.ink;
  document.body.classList.toggle("is-empty", isEmpty);
  if (!opening) notify("");
  if (!isEmpty) return asker.ask(model.name, pad.sheet, () => pad.bytes());
  asker.cancel();
  const tips = [model.samples.length && "Or choose a sample.", model.isSolid && "A closed outline fills itself.", model.about];
  showMessage("empty", model.isForPhotos ? "Open a photo" : "Draw something", tips.filter(Boolean).join(" "));
}

function setErasing(isErasing) {
  pad.isErasing = isErasing;
  byId("erase").setAttribute("aria-pressed", isErasing);
}

function show(sheet) {
  opening = null;
  setErasing(false);
  pad.show(sheet);
}

function undo() {
  opening = null;
  pad.undo();
}

// The server decodes the file, so formats that the browser cannot show work too.
async function open(name, read, isSample = false) {
  if (!model) return;
  const mine = (opening = { name });
  if (!isSample) notify(`Opening ${name}…`);
  try {
    const file = await read();
    const preview = await call(`api/preview?model=${encodeURIComponent(model.name)}`, file);
    const picture = await createImageBitmap(await preview.blob());
    if (opening === mine) show(new Sheet(picture, file, isSample));
  } catch (error) {
    if (opening !== mine) return;
    opening = null;
    notify(`Cannot open ${name}: ${error.message}`);
  }
}

function openFile(file) {
  if (!file) return;
  open(file.name, async () => {
    if (file.size > MAX_FILE_BYTES) throw new Error("it is over 64 MiB");
    return file.arrayBuffer().catch(() => {
      throw new Error("it is a folder, or a file that the browser may not read; choose one picture");
    });
  });
}

function openSample({ label, path }) {
  open(label, async () => (await call(path)).arrayBuffer(), true);
}

function sampleButton(sample) {
  const picture = Object.assign(new Image(), { src: sample.thumbnail, alt: `Sample: ${sample.label}`, draggable: false });
  return Object.assign(element("button", "", picture), { title: sample.label, onclick: () => openSample(sample) });
}

// The user's own picture stays, for the other model to answer. A sample or bare paper does not.
function choose(name) {
  const [previous, next] = [model, models.find((each) => each.name === name)];
  if (JSON.stringify(next) === JSON.stringify(previous)) return;
  model = next;
  showModel(model, model.samples.map(sampleButton));
  pad.isSolid = model.isSolid;
  if (!model.isColour) pad.ink = null;
  if (model.name !== previous?.name) byId("brush").value = pad.brush = model.brush;
  const isForeign = model.about !== previous?.about && !pad.isMarked && (!pad.sheet || pad.sheet.isSample);
  if (!isForeign && !pad.isEmpty) return explain();
  show(Sheet.blank(model));
  if (isForeign && model.samples.length) openSample(model.samples[0]);
}

async function refresh() {
  try {
    const listing = await (await call("api/models")).json();
    models = listing.models;
    const name = [model?.name, listing.chosen, models[0].name].find((name) => models.some((each) => each.name === name));
    showModels(models, name);
    choose(name);
    if (asker.isOwed) explain();
  } catch (error) {
    if (!model) showMessage("error", "No model yet", error.message);
  }
  setTimeout(refresh, REFRESH_MS);
}

byId("clear").addEventListener("click", () => model && show(Sheet.blank(model)));
byId("undo").addEventListener("click", undo);
byId("erase").addEventListener("click", () => setErasing(!pad.isErasing));
byId("brush").addEventListener("input", ({ target }) => (pad.brush = Number(target.value)));
byId("ink").addEventListener("input", ({ target }) => {
  pad.ink = target.value;
  setErasing(false);
});
byId("model").addEventListener("change", ({ target }) => choose(target.value));
for (const id of ["open", "invitation"]) byId(id).addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", ({ target }) => {
  openFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
document.addEventListener("keydown", (event) => {
  if ((event.ctrlKey || event.metaKey) && event.key === "z") undo();
});
document.addEventListener("paste", (event) => openFile(event.clipboardData.files[0]));
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("is-dropping", name === "dragover");
    if (name !== "drop") return;
    if (event.dataTransfer.files.length) openFile(event.dataTransfer.files[0]);
    else notify("That was not a file. Save or copy the picture first.");
  });
}

refresh();
