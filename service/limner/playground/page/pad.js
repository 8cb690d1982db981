// The drawing pad: mouse, finger or keyboard. It shows a sheet with marks on it, and can undo both.

const KEY_STEP = 1 / 28; // of the pad
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Pad {
  isErasing = false;
  brush = 0.1; // of the pad's longer side
  ink = null; // null for one that stands out on the sheet
  isSolid = false; // then the ink has a grain, and a closed outline fills itself

  #history = []; // of { sheet, strokes }; the last is on show
  #stroke = null; // the one being drawn
  #pointer = null;
  #pen = [0.5, 0.5];

  // `cursor` shows the keyboard's pen. `onChange` is called after each mark, and each new sheet.
  constructor(canvas, cursor, onChange) {
    Object.assign(this, { canvas, cursor, onChange });
    this.context = canvas.getContext("2d", { willReadFrequently: true });

    canvas.addEventListener("pointerdown", (event) => {
      if (!event.isPrimary || event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.#pointer = event.pointerId;
      this.#lower(this.#place(event));
    });
    canvas.addEventListener("pointermove", (event) => {
      if (event.pointerId === this.#pointer) this.#moveTo(this.#place(event));
    });
    canvas.addEventListener("lostpointercapture", (event) => {
      if (event.pointerId === this.#pointer) this.#lift();
    });
    canvas.addEventListener("keydown", (event) => this.#press(event));
    canvas.addEventListener("blur", () => this.#lift());
  }

  get sheet() {
    return this.#history.at(-1)?.sheet;
  }

  get isMarked() {
    return this.#history.at(-1)?.strokes.length > 0;
  }

  get isEmpty() {
    return !this.sheet || (!this.sheet.file && this.sheet.isBare(this.context));
  }

  get canUndo() {
    return this.#history.length > 1;
  }

  show(sheet) {
    if (this.isEmpty && !this.isMarked) this.#history.pop(); // nothing to go back to
    this.#history.push({ sheet, strokes: [] });
    this.#redraw();
  }

  undo() {
    if (!this.canUndo) return;
    this.#history.pop();
    this.#redraw();
  }

  // An unmarked photo goes as the file that it came in.
  bytes() {
    if (!this.isMarked) return this.sheet.file;
    // toBlob would wait for the browser to be idle, which it is not during a stroke.
    const encoded = this.canvas.toDataURL("image/png").split(",")[1];
    return Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
  }

  #redraw() {
    this.#lift();
    const { sheet, strokes } = this.#history.at(-1);
    const { width, height } = sheet.picture;
    Object.assign(this.canvas, { width, height });
    this.canvas.style.setProperty("--shape", width / height);
    this.canvas.classList.toggle("is-coarse", Math.max(width, height) < 64);
    this.context.drawImage(sheet.picture, 0, 0);
    for (const stroke of strokes) stroke.points.forEach((_, index) => this.#drawStep(stroke, index));
    this.onChange();
  }

  #place(event) {
    return [event.offsetX / this.canvas.clientWidth, event.offsetY / this.canvas.clientHeight];
  }

  #press(event) {
    const step = ARROWS[event.key] ?? (event.key === " " ? [0, 0] : null);
    if (!step) return;
    event.preventDefault();
    if (event.key !== " ") {
      this.#moveTo(this.#pen.map((value, axis) => Math.min(1, Math.max(0, value + KEY_STEP * step[axis]))));
    } else if (this.#stroke) this.#lift();
    else this.#lower(this.#pen);
    const { offsetLeft, offsetTop, clientWidth, clientHeight } = this.canvas;
    const size = `${this.brush * Math.max(clientWidth, clientHeight)}px`;
    this.cursor.hidden = false;
    Object.assign(this.cursor.style, {
      left: `${offsetLeft + this.#pen[0] * clientWidth}px`,
      top: `${offsetTop + this.#pen[1] * clientHeight}px`,
      width: size,
      height: size,
    });
  }

  #lower(point) {
    if (!this.sheet) return;
    const { sheet, strokes } = this.#history.at(-1);
    const ink = this.ink ?? sheet.ink;
    const pattern = this.isErasing ? sheet.paper : this.isSolid && sheet.grainy(ink);
    const style = pattern ? this.context.createPattern(pattern, "repeat") : ink;
    this.#stroke = { style, brush: this.brush, points: [], fills: this.isSolid && !this.isErasing && !sheet.file };
    this.#history.push({ sheet, strokes: [...strokes, this.#stroke] });
    this.#moveTo(point);
  }

  #lift() {
    this.#stroke = this.#pointer = null;
    this.cursor.hidden = true;
  }

  #moveTo(point) {
    this.#pen = point;
    if (!this.#stroke) return;
    this.#drawStep(this.#stroke, this.#stroke.points.push(point) - 1);
    this.onChange();
  }

  #drawStep({ style, brush, points, fills }, index) {
    const { width, height } = this.canvas;
    const [from, to] = [points[index - 1] ?? points[index], points[index]];
    const lineWidth = brush * Math.max(width, height);
    Object.assign(this.context, { strokeStyle: style, fillStyle: style, lineWidth, lineCap: "round" });
    this.context.beginPath();
    this.context.moveTo(from[0] * width, from[1] * height);
    this.context.lineTo(to[0] * width + 0.01, to[1] * height); // a line of no length would leave no dot
    this.context.stroke();
    if (!fills || Math.hypot(to[0] - points[0][0], to[1] - points[0][1]) > brush) return;
    this.context.beginPath();
    for (const [x, y] of points.slice(0, index + 1)) this.context.lineTo(x * width, y * height);
    this.context.fill();
  }
}
