// Shows an explanation. Labels are users' text, so they only ever become text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// 256 RGBA colours, running evenly through the stops.
function palette(...stops) {
  return Array.from({ length: 256 }, (_, level) => {
    const place = (level / 255) * (stops.length - 1);
    const index = Math.min(Math.floor(place), stops.length - 2);
    const [from, to] = [stops[index], stops[index + 1]].map((stop) => [...stop, 255].slice(0, 4));
    return from.map((value, channel) => value + (to[channel] - value) * (place - index));
  });
}

const GREY = palette([0, 0, 0], [255, 255, 255]);
const HEAT = palette([10, 8, 30], [115, 30, 130], [240, 95, 90], [252, 240, 180]);
const EVIDENCE = palette([194, 65, 12], [255, 255, 255], [15, 118, 110]);
const LINES = palette([29, 36, 48, 0], [29, 36, 48, 255]);

function paint({ width, height, data }, colours, canvas = element("canvas", "")) {
  const bytes = atob(data);
  const image = new ImageData(width, height);
  const isColour = bytes.length > width * height;
  for (let pixel = 0; pixel < width * height; pixel++) {
    const colour = isColour
      ? [0, 1, 2].map((channel) => bytes.charCodeAt(3 * pixel + channel))
      : colours[bytes.charCodeAt(pixel)];
    for (let channel = 0; channel < 4; channel++) image.data[4 * pixel + channel] = colour[channel] ?? 255;
  }
  Object.assign(canvas, { width, height });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas;
}

function paintEvidence({ evidence, outline }) {
  const { width, height } = outline;
  const context = Object.assign(byId("evidence"), { width, height }).getContext("2d");
  context.imageSmoothingEnabled = false;
  context.drawImage(paint(evidence, EVIDENCE), 0, 0, width, height);
  const lines = paint(outline, LINES);
  for (const offset of [0, 1]) context.drawImage(lines, offset, offset);
}

function classRow({ label, probability }) {
  const share = `${(100 * probability).toFixed(1)}%`;
  const bar = element("span", "bar");
  bar.style.setProperty("--share", share);
  return element("li", "", element("span", "", label), bar, element("span", "", share));
}

function detectorFigure({ name, map, cells }) {
  return element("figure", "", paint(map, HEAT), paint(cells, HEAT), element("figcaption", "", name));
}

function prototypeFigure({ prototype, label, kernel, vote, picture }, { winner, runnerUp }) {
  const side = label === winner ? "for" : label === runnerUp ? "against" : "";
  const figures = [`kernel ${kernel.toFixed(2)}`, `vote ${vote > 0 ? "+" : ""}${vote.toFixed(2)}`];
  return element(
    "figure",
    "",
    picture ? paint(picture, GREY) : element("div", "no-picture", `no. ${prototype}`),
    element("figcaption", "", element("span", side, label), ...figures.map((text) => element("span", "", text))),
  );
}

export function showMessage(outcome, headline, sentence) {
  document.body.dataset.outcome = outcome;
  byId("headline").textContent = headline;
  byId("sentence").textContent = sentence;
}

export function showExplanation(view) {
  showMessage(view.outcome, view.headline, view.sentence);
  paint(view.framed, GREY, byId("framed"));
  paintEvidence(view);
  byId("for").textContent = view.winner;
  byId("against").textContent = view.runnerUp;
  byId("classes").replaceChildren(...view.classes.map(classRow));
  byId("detectors").replaceChildren(...view.detectors.map(detectorFigure));
  byId("look-alikes").replaceChildren(...view.lookAlikes.map((match) => prototypeFigure(match, view)));
  byId("deciders").replaceChildren(...view.deciders.map((match) => prototypeFigure(match, view)));
}
