// Loading, acting and typing: the state that most pages need.

import { useEffect, useState } from "../vendor/hooks.js";

/** `{data, error, reload}`. It loads again when a dependency changes, showing the old meanwhile. */
export function useLoad(load, dependencies = []) {
  const [result, setResult] = useState({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    let current = true;
    load().then(
      (data) => current && setResult({ data }),
      (error) => current && setResult(({ data }) => ({ data, error })),
    );
    return () => (current = false);
  }, [round, ...dependencies]);
  return { ...result, reload: () => setRound((before) => before + 1) };
}

/** `action.on(work)` is an event handler. What `work` returns or throws is for an `Outcome`. */
export function useAction() {
  const [state, setState] = useState({});
  const on = (work) => async (event) => {
    event?.preventDefault();
    if (state.busy) return;
    setState({ busy: true });
    try {
      const done = await work(event);
      setState(typeof done === "string" ? { done } : {});
    } catch (error) {
      setState({ error });
    }
  };
  return { ...state, on };
}

/** `form.bind(name)` gives the properties of an input, and `form.tick(name)` of a checkbox. */
export function useForm(initial) {
  const [values, setValues] = useState(initial);
  const set = (changes) => setValues((before) => ({ ...before, ...changes }));
  const wire = (property, event) => (name) => ({
    name,
    [property]: values[name] ?? "",
    [event]: ({ target }) => set({ [name]: target[property] }),
  });
  return { values, set, bind: wire("value", "onInput"), tick: wire("checked", "onChange") };
}

/** A number that rises every so many seconds, to load again by. */
export function useEvery(seconds) {
  const [beat, setBeat] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setBeat((before) => before + 1), 1000 * seconds);
    return () => clearInterval(timer);
  }, []);
  return beat;
}
