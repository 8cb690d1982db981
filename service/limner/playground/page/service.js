// Calls to the playground's server, which passes them on to the model's.

const PATIENCE_MS = 400; // after this, an old answer makes way for the waiting state

// A failure that may pass by itself is an outage.
export async function call(path, body) {
  const reply = await fetch(path, body && { method: "POST", body }).catch(() => {
    const message = "The playground is not running. Start “limner playground” again, and this page will carry on.";
    throw Object.assign(new Error(message), { isOutage: true });
  });
  if (reply.ok) return reply;
  throw Object.assign(new Error(await reply.text()), { isOutage: reply.status === 503 });
}

// Keeps the answer in step with the picture: one call at a time, then one more for what has changed.
export class Asker {
  isOwed = false; // an outage left the picture unanswered

  #question = null;
  #isAsking = false;
  #timer = null;
  #isWaiting = false;

  constructor({ onWait, onAnswer, onError }) {
    Object.assign(this, { onWait, onAnswer, onError });
  }

  // `bytes` gives the picture as it then is. Questions on one `sheet` are steps of one drawing.
  async ask(model, sheet, bytes) {
    this.#question = { model, sheet, bytes };
    this.isOwed = false;
    this.#expect();
    if (this.#isAsking) return;
    this.#isAsking = true;
    for (let asked; this.#question && this.#question !== asked; ) {
      asked = this.#question;
      try {
        const reply = await call(`api/explain?model=${encodeURIComponent(asked.model)}`, asked.bytes());
        const view = await reply.json();
        if (this.#settle(asked)) this.onAnswer(view);
      } catch (error) {
        if (!this.#settle(asked)) continue;
        this.isOwed = Boolean(error.isOutage);
        this.onError(error);
      }
    }
    this.#isAsking = false;
  }

  cancel() {
    this.#question = null;
    this.isOwed = false;
    this.#stopWaiting();
  }

  // Whether to show the reply: it is the last, or a prompt one from the middle of a stroke.
  #settle(asked) {
    const latest = this.#question;
    const isClose = !this.#isWaiting && latest?.sheet === asked.sheet && latest.model === asked.model;
    if (latest !== asked && !isClose) return false;
    this.#stopWaiting();
    if (latest !== asked) this.#expect();
    return true;
  }

  #expect() {
    this.#timer ??= setTimeout(() => {
      this.#isWaiting = true;
      this.onWait();
    }, PATIENCE_MS);
  }

  #stopWaiting() {
    clearTimeout(this.#timer);
    this.#timer = null;
    this.#isWaiting = false;
  }
}
