// A picture that can be moved and zoomed, by pointer or keyboard.
import { Maximize, Minus, Plus } from "lucide-preact";
import type { ComponentChildren, JSX } from "preact";
import { useRef, useState } from "preact/hooks";

import { Button } from "./controls.js";
import { useSize } from "./hooks.js";

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** The point of the picture that is in the middle, and how large it is drawn. */
interface View {
  x: number;
  y: number;
  scale: number;
}

const MARGIN_PX = 28;
const STEP_PX = 48;

export function Canvas({
  label,
  bounds,
  children,
}: {
  label: string;
  bounds: Box;
  children: ComponentChildren;
}): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(frame);
  const [moved, setMoved] = useState<View>();
  const view = moved ?? {
    x: bounds.x + bounds.width / 2,
    y: bounds.y + bounds.height / 2,
    scale: Math.max(
      0.03,
      Math.min(1.15, (width - 2 * MARGIN_PX) / bounds.width, (height - 2 * MARGIN_PX) / bounds.height),
    ),
  };
  const pan = (dx: number, dy: number): void =>
    setMoved((latest = view) => ({ ...latest, x: latest.x - dx / latest.scale, y: latest.y - dy / latest.scale }));
  const zoom = (factor: number, dx = 0, dy = 0): void => {
    const scale = Math.max(0.03, Math.min(4, view.scale * factor));
    const shift = 1 / view.scale - 1 / scale;
    setMoved({ scale, x: view.x + dx * shift, y: view.y + dy * shift });
  };
  const keys: Record<string, () => void> = {
    ArrowLeft: () => pan(STEP_PX, 0),
    ArrowRight: () => pan(-STEP_PX, 0),
    ArrowUp: () => pan(0, STEP_PX),
    ArrowDown: () => pan(0, -STEP_PX),
    "+": () => zoom(1.25),
    "-": () => zoom(0.8),
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (!(event.key in keys) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]?.();
  };
  // A plain wheel is left to scroll the page. A pinch on a touchpad arrives with Ctrl.
  const onWheel = (event: JSX.TargetedWheelEvent<SVGSVGElement>): void => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = event.currentTarget.getBoundingClientRect();
    zoom(Math.exp(-event.deltaY / 300), event.clientX - left - width / 2, event.clientY - top - height / 2);
  };
  return (
    <div class="canvas" ref={frame}>
      <svg
        role="group"
        aria-label={label}
        tabIndex={0}
        onKeyDown={onKeyDown}
        onWheel={onWheel}
        onPointerMove={(event) => event.buttons === 1 && pan(event.movementX, event.movementY)}
      >
        <defs>
          {["arrow", "arrow-bad"].map((id) => (
            <marker
              id={id}
              class={id}
              viewBox="0 0 10 10"
              refX="9"
              refY="5"
              markerWidth="9"
              markerHeight="9"
              markerUnits="userSpaceOnUse"
              orient="auto"
            >
              <path d="M0 1 10 5 0 9z" />
            </marker>
          ))}
        </defs>
        <g transform={`translate(${width / 2} ${height / 2}) scale(${view.scale}) translate(${-view.x} ${-view.y})`}>
          {children}
        </g>
      </svg>
      <div class="canvas-tools">
        <Button kind="quiet" icon={Plus} label="Zoom in" onClick={() => zoom(1.4)} />
        <Button kind="quiet" icon={Minus} label="Zoom out" onClick={() => zoom(1 / 1.4)} />
        <Button kind="quiet" icon={Maximize} label="Fit the picture" onClick={() => setMoved(undefined)} />
      </div>
    </div>
  );
}
