// Gives a script its globals. None of them does anything itself: each leaves an event for `run.rs`, which later
// passes in the reply. The value of this file is the function below.

/**
 * @typedef {{ total: number | null, spent: number, remaining: number | null }} Tokens
 * @typedef {{ call: number, result: { Ok?: unknown, Err?: string } }} Reply
 * @typedef {(previous: unknown, item: unknown, index: number) => unknown} Stage
 */

(
  /**
   * @param {() => Promise<unknown>} body The script.
   * @param {string | undefined} argsJson
   */
  function setUp(body, argsJson) {
    const MAX_ITEMS = 4096;
    // A script may replace these, as a polyfill does.
    const { parse, stringify } = JSON;

    /** @type {string[]} */
    let events = [];
    /** @type {Map<number, (result: Reply["result"]) => void>} */
    const waiting = new Map();
    let lastCall = 0;
    /** @type {Tokens} */
    let tokens = { total: null, spent: 0, remaining: null };

    /**
     * Cutting a text with `slice` can leave half of an emoji, which is no valid text.
     * @param {string} _key
     * @param {unknown} value
     */
    function wellFormed(_key, value) {
      return typeof value === "string" ? value.toWellFormed() : value;
    }

    /** @param {object} event */
    function emit(event) {
      events.push(stringify(event, wellFormed));
    }

    /** @param {object} request */
    function tell(request) {
      emit({ event: "requested", request });
    }

    /**
     * @param {object} request
     * @param {(result: Reply["result"]) => void} onReply
     */
    function call(request, onReply) {
      lastCall += 1;
      tell({ ...request, call: lastCall });
      waiting.set(lastCall, onReply);
      return lastCall;
    }

    /** @param {object} request */
    function ask(request) {
      // The error is made now, while the script's line is on the stack.
      const error = new Error();
      return new Promise((resolve, reject) => {
        call(request, (result) => {
          if (result.Err === undefined) {
            resolve(result.Ok);
          } else {
            error.message = result.Err;
            reject(error);
          }
        });
      });
    }

    /** @param {unknown} value */
    function asText(value) {
      if (typeof value !== "object" || value === null || value instanceof Error) {
        return String(value);
      }
      try {
        return stringify(value);
      } catch {
        return Object.prototype.toString.call(value);
      }
    }

    /** @param {unknown} thrown */
    function describe(thrown) {
      // With no memory for an error, QuickJS throws `null`.
      const message = thrown === null ? "InternalError: out of memory" : asText(thrown);
      return { message, stack: thrown instanceof Error ? String(thrown.stack) : undefined };
    }

    /** @param {unknown} thrown */
    function fail(thrown) {
      emit({ event: "threw", ...describe(thrown) });
    }

    /**
     * Runs one item's work. A throw makes its result `null`, unless the script is out of memory.
     * @param {() => unknown} work
     */
    async function orNull(work) {
      try {
        return await work();
      } catch (thrown) {
        const described = describe(thrown);
        const event = described.message.startsWith("InternalError") ? "threw" : "swallowed";
        emit({ event, ...described });
        return null;
      }
    }

    /**
     * @param {string} name
     * @param {unknown} items
     */
    function requireItems(name, items) {
      if (!Array.isArray(items)) {
        throw new TypeError(`${name}() takes an array, and got ${items === null ? "null" : typeof items}`);
      }
      if (items.length > MAX_ITEMS) {
        throw new RangeError(`${name}() takes at most ${MAX_ITEMS} items, and got ${items.length}`);
      }
    }

    /**
     * @param {string} name
     * @param {unknown[]} values
     */
    function requireFunctions(name, values) {
      if (values.some((value) => typeof value !== "function")) {
        throw new TypeError(`${name}() takes functions, and not promises; write \`() => agent(…)\``);
      }
    }

    /**
     * @param {string} what
     * @param {unknown} text
     */
    function requireText(what, text) {
      if (typeof text !== "string" || text.trim() === "") {
        throw new TypeError(`${what} must be a text that isn't empty`);
      }
    }

    /**
     * @param {string} prompt
     * @param {object} [options]
     */
    async function agent(prompt, options) {
      requireText("the prompt of agent()", prompt);
      return ask({ type: "agent", prompt, options: options ?? {} });
    }

    /**
     * @param {string} command
     * @param {object} [options]
     */
    async function bash(command, options) {
      requireText("the command of bash()", command);
      return ask({ type: "command", command, options: options ?? {} });
    }

    /**
     * @param {string | { scriptPath?: string }} target
     * @param {unknown} [args]
     */
    async function workflow(target, args) {
      const name = typeof target === "string" ? target : target?.scriptPath;
      requireText("the name or the `scriptPath` of workflow()", name);
      const isPath = typeof target !== "string";
      return ask({ type: "workflow", name, is_path: isPath, args: stringify(args, wellFormed) });
    }

    /** @param {(() => unknown)[]} thunks */
    async function parallel(thunks) {
      requireItems("parallel", thunks);
      requireFunctions("parallel", thunks);
      return Promise.all(thunks.map((thunk) => orNull(thunk)));
    }

    /**
     * @param {unknown[]} items
     * @param {Stage[]} stages
     */
    async function pipeline(items, ...stages) {
      requireItems("pipeline", items);
      requireFunctions("pipeline", stages);
      /** @type {(item: unknown, index: number) => Promise<unknown>} */
      const passStages = async (item, index) => {
        let result = item;
        for (const stage of stages) {
          result = await stage(result, item, index);
          if (result === null) {
            break;
          }
        }
        return result;
      };
      return Promise.all(items.map((item, index) => orNull(() => passStages(item, index))));
    }

    /** @param {unknown} title */
    function phase(title) {
      tell({ type: "phase", title: asText(title) });
    }

    /** @param {unknown[]} values */
    function log(...values) {
      tell({ type: "log", text: values.map(asText).join(" ") });
    }

    /**
     * @param {(...values: unknown[]) => unknown} callback
     * @param {number} [delay]
     * @param {unknown[]} values
     */
    function setTimeout(callback, delay, ...values) {
      const milliseconds = Math.min(Math.max(Math.trunc(Number(delay)) || 0, 0), 2 ** 31 - 1);
      return call({ type: "timer", milliseconds }, async () => {
        try {
          await callback(...values);
        } catch (thrown) {
          fail(thrown);
        }
      });
    }

    /** @param {number} timer */
    function clearTimeout(timer) {
      if (waiting.delete(timer)) {
        tell({ type: "clear_timer", call: timer });
      }
    }

    /** @param {string} what */
    function refusal(what) {
      return function () {
        throw new Error(`a script has no ${what}; pass what it needs in \`args\``);
      };
    }

    /** A resumed script must do the same again, so it can't ask for the time or for a random number. */
    function removeClockAndRandomness() {
      const noClock = refusal("clock");
      Math.random = refusal("random numbers");
      Date.now = noClock;
      const DateWithoutClock = new Proxy(Date, {
        apply: noClock,
        construct: (target, values, newTarget) =>
          values.length === 0 ? noClock() : Reflect.construct(target, values, newTarget),
      });
      Date.prototype.constructor = DateWithoutClock;
      globalThis.Date = DateWithoutClock;
    }

    function removeEvaluation() {
      const noEvaluation = refusal("way to run text as code");
      for (const sample of [function () {}, async function () {}, function* () {}, async function* () {}]) {
        const guarded = new Proxy(sample.constructor, { apply: noEvaluation, construct: noEvaluation });
        Object.defineProperty(Object.getPrototypeOf(sample), "constructor", { value: guarded });
      }
      Object.assign(globalThis, { eval: noEvaluation, Function: Function.prototype.constructor });
    }

    async function start() {
      try {
        emit({ event: "returned", value: await body() });
      } catch (thrown) {
        fail(thrown);
      }
    }

    removeClockAndRandomness();
    removeEvaluation();
    Object.assign(globalThis, { agent, bash, workflow, parallel, pipeline, phase, log, setTimeout, clearTimeout });
    Object.assign(globalThis, {
      args: argsJson === undefined ? undefined : parse(argsJson),
      console: { log, info: log, debug: log, warn: log, error: log },
      budget: {
        get total() {
          return tokens.total;
        },
        spent: () => tokens.spent,
        remaining: () => tokens.remaining ?? Infinity,
      },
    });

    return {
      /**
       * Starts the script, or gives it a reply.
       * @param {string} json
       */
      receive(json) {
        /** @type {{ reply: Reply | null, tokens: Tokens }} */
        const input = parse(json);
        tokens = input.tokens;
        if (input.reply === null) {
          start();
          return;
        }
        const onReply = waiting.get(input.reply.call);
        waiting.delete(input.reply.call);
        onReply?.(input.reply.result);
      },

      takeEvents() {
        const json = `[${events.join(",")}]`;
        events = [];
        return json;
      },
    };
  }
);
