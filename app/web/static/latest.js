// Keeps up with input that changes faster than the server answers.

/** Runs `job(signal)` one at a time, so a slow early run cannot finish after a later one. */
export class Latest {
  #job;
  #pause;
  #run = null;

  constructor(job, pauseMilliseconds) {
    this.#job = job;
    this.#pause = pauseMilliseconds;
  }

  /** Whether the input has changed since the present run began. */
  get isBehind() {
    return this.#run?.again ?? false;
  }

  /** Run now, or once more after the present run. */
  async request() {
    if (this.#run) {
      this.#run.again = true;
      return;
    }
    const run = (this.#run = { again: true, controller: new AbortController() });
    const { signal } = run.controller;
    try {
      while (run.again && !signal.aborted) {
        run.again = false;
        const pause = new Promise((resolve) => setTimeout(resolve, this.#pause));
        await Promise.all([this.#job(signal), pause]);
      }
    } finally {
      if (this.#run === run) this.#run = null;
    }
  }

  cancel() {
    this.#run?.controller.abort();
    this.#run = null;
  }
}
