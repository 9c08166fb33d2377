import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

export function useSize(element: RefObject<Element>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const measure = (): void => setSize({ width: target.clientWidth, height: target.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    measure();
    return () => observer.disconnect();
  }, []);
  return size;
}

export interface Task<T> {
  value?: T;
  error?: unknown;
  busy: boolean;
  /** Stops the run before it. */
  run: (work: (signal: AbortSignal) => Promise<T>) => void;
  reset: () => void;
}

/** The outcome of the latest piece of work. The last value stays while the next is on its way. */
export function useTask<T>(): Task<T> {
  const [state, setState] = useState<{ value?: T; error?: unknown; busy: boolean }>({ busy: false });
  const running = useRef<AbortController>();
  useEffect(() => () => running.current?.abort(), []);
  return {
    ...state,
    run(work) {
      running.current?.abort();
      const { signal } = (running.current = new AbortController());
      setState(({ value }) => ({ value, busy: true }));
      work(signal).then(
        (value) => signal.aborted || setState({ value, busy: false }),
        (error: unknown) => signal.aborted || setState({ error, busy: false }),
      );
    },
    reset() {
      running.current?.abort();
      setState({ busy: false });
    },
  };
}

/** Runs the work at first, and whenever an input changes. */
export function useLoad<T>(
  work: (signal: AbortSignal) => Promise<T>,
  inputs: unknown[],
): Task<T> & { again: () => void } {
  const task = useTask<T>();
  useEffect(() => task.run(work), inputs);
  return { ...task, again: () => task.run(work) };
}
