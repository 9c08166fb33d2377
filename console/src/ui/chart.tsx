import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";

import { clock } from "./format.js";
import { useSize } from "./hooks.js";

interface Props {
  title: string;
  times: number[];
  /** A value for each time, or undefined where there was nothing to measure. */
  series: { name: string; values: (number | undefined)[] }[];
  format: (value: number) => string;
  spanMs: number;
  /** Whether the axis should end at a power of two, as suits bytes. */
  binary?: boolean;
}

const [LEFT, RIGHT, TOP, BOTTOM] = [62, 14, 10, 24];

function ceiling(most: number, binary?: boolean): number {
  if (most <= 0) return 2;
  if (binary) return 2 ** Math.ceil(Math.log2(most));
  const unit = 10 ** Math.floor(Math.log10(most));
  return unit * ([2, 4, 6, 10].find((step) => step * unit >= most) ?? 10);
}

export function Chart({ title, times, series, format, spanMs, binary }: Props): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(frame);
  const [pointerX, setPointerX] = useState<number>();
  const end = times.at(-1) ?? Date.now();
  const most = ceiling(Math.max(0, ...series.flatMap(({ values }) => values.map((value) => value ?? 0))), binary);
  const x = (time: number): number => width - RIGHT - ((end - time) / spanMs) * (width - LEFT - RIGHT);
  const y = (value: number): number => height - BOTTOM - (value / most) * (height - TOP - BOTTOM);
  const pointed = pointerX === undefined ? -1 : times.findIndex((time) => x(time) >= pointerX);
  const pointedAt = times[pointed];

  const runs = (values: (number | undefined)[]): [number, number][][] => {
    const found: [number, number][][] = [[]];
    values.forEach((value, i) =>
      value === undefined ? found.push([]) : found.at(-1)?.push([x(times[i] ?? end), y(value)]),
    );
    return found.filter((run) => run.length > 0);
  };

  return (
    <section class="card chart" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <dl>
          {series.map(({ name, values }, i) => {
            const value = values.at(pointed);
            return (
              <div class={`series-${i}`}>
                <dt>{name}</dt>
                <dd>{value === undefined ? "–" : format(value)}</dd>
              </div>
            );
          })}
        </dl>
      </header>
      <div class="plot" ref={frame}>
        {width > 0 && (
          <svg
            aria-hidden="true"
            onPointerMove={(event) => setPointerX(event.offsetX)}
            onPointerLeave={() => setPointerX(undefined)}
          >
            {[0, most / 2, most].map((value) => (
              <g>
                <line x1={LEFT} x2={width - RIGHT} y1={y(value)} y2={y(value)} />
                <text x={LEFT - 8} y={y(value) + 4} text-anchor="end">
                  {format(value)}
                </text>
              </g>
            ))}
            <text x={LEFT} y={height - 7}>
              {clock(end - spanMs)}
            </text>
            <text x={width - RIGHT} y={height - 7} text-anchor="end">
              {clock(pointedAt ?? end)}
            </text>
            {series.map(({ values }, i) =>
              runs(values).map((run) => (
                <g class={`series-${i}`}>
                  {i === 0 && <path class="area" d={`M${run.join("L")}V${y(0)}H${run[0]?.[0] ?? 0}z`} />}
                  <path class={run.length > 1 ? "trace" : "trace lone"} d={`M${run.join("L")}h0`} />
                </g>
              )),
            )}
            {series.every(({ values }) => runs(values).length === 0) && (
              <text x={(LEFT + width) / 2} y={y(most / 4) + 4} text-anchor="middle">
                Nothing to measure yet
              </text>
            )}
            {pointedAt !== undefined && <line class="pointer" x1={x(pointedAt)} x2={x(pointedAt)} y1={TOP} y2={y(0)} />}
          </svg>
        )}
      </div>
    </section>
  );
}
