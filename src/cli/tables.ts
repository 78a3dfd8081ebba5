import type { OnBroker } from "../client/index.js";
import { oneLine } from "./output.js";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => string;
  /** Aligned right. */
  numeric?: boolean;
}

export const text = <Row>(title: string, cell: (row: Row) => string): Column<Row> => ({ title, cell });
export const numeric: typeof text = (title, cell) => ({ title, cell, numeric: true });

/** One line a row, with no borders, so that `grep` works on it. Time is linear in the rows. */
export function table<Row>(rows: readonly Row[], columns: readonly (Column<Row> | false)[]): string {
  const shown = columns.filter((column) => column !== false);
  const padded = shown.map(({ title, cell, numeric }) => {
    const cells = [title, ...rows.map((row) => oneLine(cell(row)))];
    const width = cells.reduce((widest, { length }) => Math.max(widest, length), 0);
    return cells.map((value) => (numeric ? value.padStart(width) : value.padEnd(width)));
  });
  return Array.from({ length: rows.length + 1 }, (_, line) =>
    padded
      .map((cells) => cells[line])
      .join("  ")
      .trimEnd(),
  ).join("\n");
}

/** Labelled values, one a line. Those that are undefined are left out. */
export function fields(values: Record<string, string | undefined>): string {
  const entries = Object.entries(values).filter((entry): entry is [string, string] => entry[1] !== undefined);
  const width = Math.max(...entries.map(([label]) => label.length));
  return entries.map(([label, value]) => `${label.padEnd(width)}  ${oneLine(value)}`).join("\n");
}

/** Only a cluster's rows have a broker. */
export function brokerColumn<Row extends object>(rows: readonly Row[]): Column<Row> | false {
  const brokerOf = (row: OnBroker): string => row.brokerName ?? "";
  return rows.some(brokerOf) && text("BROKER", brokerOf);
}

type Part = string | false | undefined;

export const lines = (...parts: Part[]): string => parts.filter(Boolean).join("\n");
export const paragraphs = (...parts: Part[]): string => parts.filter(Boolean).join("\n\n");
