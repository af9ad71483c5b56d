// The data that the Rust side embeds, and the scripts' own types. Times are nanoseconds from the trace's start.

type Span = [from: number, to: number];
/** Plain text and a name of code, in turn. */
type Words = string[];
/** Some time at a stack. Its part is a hue, or in a comparison a side. */
type Entry = [stack: number, part: number, amount: number];

interface Stacks {
  names: string[];
  /** `whose` is 0 for the program's, 1 for a well-known library's, and 2 for Go's machinery of waiting. */
  frames: [name: number, file: number, line: number, whose: number][];
  /** Frames, root first. */
  stacks: number[][];
}

interface Finding {
  kind: string;
  severity: string;
  summary: Words;
  test: string | null;
  advice: string;
  gain: Words | null;
  command: string;
  timelineCommand: string;
  inRequests: boolean;
  span: Span;
  parties: { role: string; goroutines: number; frame: number; stack: number }[];
  evidence: Entry[];
}

interface Work {
  label: string;
  /** What one unit is called. */
  noun: string;
  figures: string;
  total: number;
  mean: number | null;
  isMain: boolean;
  /** Its index among the requests. */
  request: number | null;
  causes: { title: Words; hue: number; frame: number | null; total: number; evidence: Entry[] }[];
}

/** One of the slowest units of some work. */
interface Unit {
  work: number;
  goroutine: string;
  span: Span;
  isWhole: boolean;
  steps: Step[];
  /** Their times count from the unit's start. */
  bars: [from: number, to: number, step: number, folded: number][];
}

interface Step {
  goroutine: string;
  /** The frame that stands for that goroutine, and the one to look at. */
  owner: number;
  frame: number;
  doing: Words;
  hue: number;
  stack: number;
  /** If the goroutine is another, what the unit's own did meanwhile. */
  waiting: { doing: Words; hue: number } | null;
}

interface Requests {
  name: string;
  /** A function has no import path here, and a task's name is whole. */
  label: string;
  /** For `--request`, quoted for a shell. */
  pattern: string;
  count: number;
  unfinished: number;
  total: number;
  p50: number | null;
  p99: number | null;
  max: number | null;
  /** What the slowest have so much more of, or else the main cause of all. */
  why: { extra: number | null; title: Words } | null;
}

/** Sums in the bins from `first` on. `key` is a stack or, in a heat map, a band. */
interface Row {
  view: string;
  hue: number;
  idle: boolean;
  /** It is of waits that hold work up. */
  held: boolean;
  request: number | null;
  key: number;
  first: number;
  sums: number[];
}

interface Trace extends Stacks {
  name: string;
  go: string;
  startedMs: number | null;
  spans: Span[];
  /** It ends before its recording was meant to. */
  isCut: boolean;
  window: Span;
  /** Of a bin. The first begins with the window. */
  width: number;
  covered: number;
  warnings: string[];
  notes: string[];
  command: string;
  requestFilter: string | null;
  /** The page leads with a request that takes this long. */
  slowerThan: number | null;
  /** What to say if no finding is above `info`. */
  noFinding: string;
  findings: Finding[];
  unlistedFindings: number;
  work: Work[];
  unlistedWork: number;
  requests: Requests[];
  unlistedRequests: number;
  slowest: Unit[];
  cpus: number | null;
  runtime: string[];
  /** Mean numbers of goroutines, in bins of their own. */
  series: { width: number; running: number[]; runnable: number[]; collector: number[]; paused: number[] };
  pauses: Span[];
  cycles: Span[];
  rows: Row[];
}

type Times = [stack: number, before: number, after: number];

/** How one name of work has changed. */
interface Change {
  label: string;
  noun: string;
  verdict: string;
  means: [before: number | null, after: number | null];
  figures: string[];
  causes: { title: Words; frame: number | null; times: [before: number, after: number] }[];
  flame: Times[];
}

interface Comparison extends Stacks {
  sides: string[];
  verdict: string;
  headline: string;
  warnings: string[];
  changes: Change[];
  unlisted: number;
  added: Finding[];
  gone: Finding[];
  unlistedFindings: number;
  waiting: Times[];
}

/** What an element can be given. `false` and `null` are nothing. */
type Part = Node | string | false | null;
type Child = Part | Part[];
/** New values for some choices. */
type Changes = Record<string, string | number>;

/** A box of a flame graph. */
interface Box {
  /** An index into the names, or -1 for the root. */
  name: number;
  whose: number;
  amount: number;
  /** Its amount by the entries' parts, and by frame. */
  parts: number[];
  lines: Map<number, number>;
  children: Map<number, Box>;
}

interface Graph {
  entries: Entry[];
  /** What follows their total. */
  about: Part[];
}

/** A button that the arrow keys can reach. Its sides go from 0 to 1. */
interface Cell {
  button: HTMLElement;
  row: number;
  left: number;
  right: number;
  /** From it, Up and Down reach a row even where nothing lies in line. */
  reaches?: boolean;
}

/** What a lane of a waterfall has. */
interface Bar {
  from: number;
  to: number;
  step: Step;
  folded: number;
  doing: Words;
  hue: number;
}

/** A strip under the time axis. */
interface Lane {
  title: string;
  height: number;
  /** What its top and its bottom stand for. */
  scale: [top: string, bottom: string];
  draw(pen: Pen): void;
  /** Its figures for some bins. `height` is the pointer's, as a pen has it. */
  read(bins: Span, height?: number): string[];
}

/** Fills a span of time between two heights, which go from 0 at a lane's bottom to 1. */
type Pen = (span: Span, low: number, high: number, color: string, opacity?: number) => void;
