// The drawing pad: mouse, finger or keyboard.

const KEY_STEP = 12;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Pad {
  isErasing = false;
  brush = 40;

  // `onStroke` is called after each mark. `cursor` shows the keyboard's pen.
  constructor(canvas, cursor, onStroke) {
    Object.assign(this, { canvas, cursor, onStroke });
    this.context = canvas.getContext("2d", { willReadFrequently: true });
    this.position = [canvas.width / 2, canvas.height / 2];
    this.isDown = false;
    this.clear();

    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.position = this.#place(event);
      this.isDown = true;
      this.#moveTo(this.position);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (this.isDown && event.buttons) this.#moveTo(this.#place(event));
    });
    for (const end of ["pointerup", "pointercancel", "blur"]) {
      canvas.addEventListener(end, () => {
        this.isDown = false;
        cursor.hidden = true;
      });
    }
    canvas.addEventListener("keydown", (event) => this.#press(event));
  }

  clear(paper = "#ffffff", ink = "#1d2430") {
    Object.assign(this, { paper, ink });
    this.context.fillStyle = paper;
    this.context.fillRect(0, 0, this.canvas.width, this.canvas.height);
  }

  // Shows a picture to draw on, with paper and ink that suit its corner.
  show(bitmap) {
    const side = this.canvas.width;
    this.clear();
    this.context.drawImage(bitmap, 0, 0, side, side);
    const [red, green, blue] = this.context.getImageData(0, 0, 1, 1).data;
    this.clear(`rgb(${red} ${green} ${blue})`, green < 128 ? "#e4e4e4" : "#1d2430");
    const scale = side / Math.max(bitmap.width, bitmap.height);
    const [width, height] = [bitmap.width * scale, bitmap.height * scale];
    this.context.drawImage(bitmap, (side - width) / 2, (side - height) / 2, width, height);
  }

  // toBlob would wait for the browser to be idle, which it is not during a stroke.
  png() {
    const encoded = this.canvas.toDataURL("image/png").split(",")[1];
    return Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
  }

  #place(event) {
    const scale = this.canvas.width / this.canvas.clientWidth;
    return [event.offsetX * scale, event.offsetY * scale];
  }

  #press(event) {
    const step = ARROWS[event.key] ?? (event.key === " " ? [0, 0] : null);
    if (!step) return;
    event.preventDefault();
    if (event.key === " ") this.isDown = !this.isDown;
    const within = (value) => Math.min(this.canvas.width, Math.max(0, value));
    this.#moveTo(this.position.map((value, axis) => within(value + KEY_STEP * step[axis])));
    const scale = this.canvas.clientWidth / this.canvas.width;
    this.cursor.hidden = false;
    Object.assign(this.cursor.style, {
      left: `${this.canvas.offsetLeft + this.position[0] * scale}px`,
      top: `${this.canvas.offsetTop + this.position[1] * scale}px`,
      width: `${this.brush * scale}px`,
      height: `${this.brush * scale}px`,
    });
  }

  #moveTo(next) {
    const previous = this.position;
    this.position = next;
    if (!this.isDown) return;
    const strokeStyle = this.isErasing ? this.paper : this.ink;
    Object.assign(this.context, { strokeStyle, lineWidth: this.brush, lineCap: "round" });
    this.context.beginPath();
    this.context.moveTo(...previous);
    this.context.lineTo(next[0] + 0.01, next[1]); // a line of no length would leave no dot
    this.context.stroke();
    this.onStroke();
  }
}
