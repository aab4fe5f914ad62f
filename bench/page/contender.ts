// What the benchmark asks of a contender. A pass runs a job's feeds in order, from an empty state.

export interface FirstPass {
  /** Each feed's outputs, in the wire format. */
  outputs: string;
  firstResultMs?: number | undefined;
  compileMs?: number | undefined;
  /** In a warm run. */
  dispatches?: number | undefined;
  peakBytes?: number | undefined;
}

export interface Contender {
  open(url: string): Promise<FirstPass>;
  /** Makes passes for this long, and returns each run's milliseconds. Of several feeds the first is not timed. */
  time(ms: number): Promise<number[]>;
}

export type ContenderWindow = Window & { contender: Promise<Contender> };
