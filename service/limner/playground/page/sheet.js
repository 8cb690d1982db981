// What the pad draws on: plain paper, or a photo at its own size and shape.

const BLANK_SIDE = 336;
const FAINTEST_MARK = 40; // in grey levels; an eraser leaves less than this at its edge
const GRAIN_SIDE = 28;

function canvasOf(width, height, draw) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  draw(canvas.getContext("2d", { willReadFrequently: true }));
  return canvas;
}

export class Sheet {
  // `file` holds a photo's own bytes, and `picture` shows them.
  constructor(picture, file = null, isSample = false) {
    Object.assign(this, { picture, file, isSample });
    const { width, height } = picture;
    const corners = canvasOf(2, 2, (context) => {
      for (const [x, y] of [[0, 0], [1, 0], [0, 1], [1, 1]]) {
        context.drawImage(picture, x * (width - 1), y * (height - 1), 1, 1, x, y, 1, 1);
      }
    });
    // The eraser's paint shades from corner to corner, as a photo's backdrop does.
    this.paper = canvasOf(width, height, (context) => context.drawImage(corners, 0, 0, width, height));
    this.level = corners.getContext("2d").getImageData(0, 0, 1, 1).data[1];
    this.ink = this.level < 128 ? "#ffffff" : "#000000";
  }

  static blank({ paper, shape }) {
    const [width, height] = [Math.min(1, shape), Math.min(1, 1 / shape)].map((side) => Math.round(side * BLANK_SIDE));
    return new Sheet(
      canvasOf(width, height, (context) => Object.assign(context, { fillStyle: paper }).fillRect(0, 0, width, height)),
    );
  }

  // Ink with a grain. Real objects have one, so a model of them finds flat paint unfamiliar.
  grainy(ink) {
    let seed = 1;
    const grain = canvasOf(GRAIN_SIDE, GRAIN_SIDE, (context) => {
      for (let place = 0; place < GRAIN_SIDE ** 2; place++) {
        seed = (seed * 48271) % 2147483647;
        Object.assign(context, { fillStyle: ink, globalAlpha: 0.5 + (0.45 * seed) / 2147483647 });
        context.fillRect(place % GRAIN_SIDE, Math.floor(place / GRAIN_SIDE), 1, 1);
      }
    });
    const { width, height } = this.picture;
    return canvasOf(width, height, (context) => {
      for (const layer of [this.paper, grain]) context.drawImage(layer, 0, 0, width, height);
    });
  }

  // Whether a drawing on plain paper has no mark left.
  isBare(context) {
    const { data } = context.getImageData(0, 0, this.picture.width, this.picture.height);
    for (let place = 0; place < data.length; place++) {
      if (place % 4 < 3 && Math.abs(data[place] - this.level) > FAINTEST_MARK) return false;
    }
    return true;
  }
}
