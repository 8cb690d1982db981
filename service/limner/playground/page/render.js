// Shows a model and its explanations. Labels are users' text, so they only ever become text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function setTexts(texts) {
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
}

// `cell` is a box to mark, in shares of the picture.
function picture(src, alt, cell) {
  const frame = element("div", "picture", Object.assign(new Image(), { src, alt, decoding: "sync" }));
  if (!cell) return frame;
  const mark = frame.appendChild(element("span", "mark"));
  for (const [side, share] of Object.entries(cell)) mark.style[side] = `${100 * share}%`;
  return frame;
}

function classRow({ label, share }) {
  if (!share) return element("li", "", element("span", "", label));
  const bar = element("span", "bar");
  bar.style.setProperty("--share", share);
  return element("li", "", element("span", "", label), element("span", "share", share), bar);
}

function detectorFigure({ name, map, cells, isCited }, cell) {
  const pictures = [map, cells].map((src) => picture(src, "", isCited && cell));
  return element("figure", isCited ? "is-cited" : "", ...pictures, element("figcaption", "", name));
}

function shelf({ title, matches }) {
  const figures = matches.map(({ label, src }) =>
    element("figure", "", src ? picture(src, "") : element("div", "missing", "not in the data"), element("figcaption", "", label)),
  );
  return element("div", "", element("h4", "", title), element("div", "prototypes", ...figures));
}

export function showModels(models, chosen) {
  const [select, names] = [byId("model"), models.map(({ name }) => name)];
  // Replacing the options would close the list under the user's pointer.
  if (String(names) !== String([...select.options].map(({ value }) => value))) {
    select.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
  }
}

export function showModel(model, sampleButtons) {
  document.body.classList.toggle("is-for-photos", model.isForPhotos);
  byId("output").classList.toggle("is-coarse", model.isCoarse);
  byId("ink").hidden = !model.isColour;
  byId("samples").replaceChildren(...sampleButtons);
  byId("no-samples").hidden = sampleButtons.length > 0;
}

export function showMessage(outcome, headline, sentence) {
  document.body.dataset.outcome = outcome;
  setTexts({ headline, sentence });
}

export function showExplanation(view, hint) {
  showMessage(view.outcome, view.headline, view.sentence);
  setTexts({
    hint: view.outcome === "unfamiliar" ? hint : "",
    for: `for ${view.winner}`,
    against: `for ${view.runnerUp}`,
    ranking: view.ranking,
    "no-pictures": view.whyNoPictures,
  });
  byId("marked").hidden = !view.cell;
  byId("detecting").hidden = !view.detectors.length;
  const children = {
    framed: [picture(view.framed, "The framed picture", view.cell)],
    evidence: [picture(view.evidence, "The evidence in each cell", view.cell)],
    classes: view.classes.map(classRow),
    shelves: view.shelves.map(shelf),
    detectors: view.detectors.map((detector) => detectorFigure(detector, view.cell)),
    measures: view.measures.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]),
    votes: view.votes.map((row) => element("tr", "", ...row.map((text) => element("td", "", text)))),
  };
  for (const [id, elements] of Object.entries(children)) byId(id).replaceChildren(...elements);
}
