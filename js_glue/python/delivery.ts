// Hands results to Python; `bridge/delivery.py` is the other half. Python makes room for them while the GPU still
// works, so that all that is left at the end is one copy of each array.

import type { PyBuffer, PyProxy } from "pyodide/ffi";
import type { Bytes, HostTensor } from "../elements";
import { toFailure } from "../errors";
import type { Preview } from "../replay";
import { GpuTensor, type Value } from "../tensor";
import { register } from "./handles";
import { Heap } from "./heap";
import { borrow, type TypeNames } from "./lending";
import type { Header } from "./wire";

/** Names a delivery in Python. */
type Ticket = number;

let python: {
  /** Takes the JSON of a header for each array and a null for each GPU tensor. Gives the address of their places. */
  makeRoom(ticket: Ticket, layout: string): number;
  finish(ticket: Ticket, failure?: string): void;
  heap: Heap;
  typeNames: TypeNames;
};

/** Must come before any tensor crosses. */
export function connect(makeRoom: PyProxy, finish: PyProxy, anchor: PyBuffer, typeNames: string): void {
  python = {
    makeRoom: makeRoom.copy() as unknown as typeof python.makeRoom,
    finish: finish.copy() as unknown as typeof python.finish,
    heap: new Heap(anchor.copy() as PyBuffer),
    typeNames: JSON.parse(typeNames),
  };
}

type Work<Rest extends unknown[]> = (delivery: Delivery, tensors: Value[], ...rest: Rest) => Promise<unknown>;

/** Makes a function for Python's `Delivery` to start. The delivery ends when the work does. */
export function delivering<Rest extends unknown[]>(work: Work<Rest>) {
  return (ticket: Ticket, numbers: number, strings: string | undefined, ...rest: Rest): void => {
    const delivery = new Delivery(ticket);
    delivery.of(() => work(delivery, borrow(python.heap, python.typeNames, numbers, strings), ...rest));
  };
}

class Delivery {
  /** For each value, its handle or the address of its bytes. */
  private places?: number[];

  constructor(private readonly ticket: Ticket) {}

  async of(work: () => Promise<unknown>): Promise<void> {
    try {
      await work();
    } catch (error) {
      python.finish(this.ticket, JSON.stringify(toFailure(error)));
      return;
    }
    python.finish(this.ticket);
  }

  expect(outputs: Preview[]): void {
    this.makeRoom(outputs.map((output) => output && headerOf(output, output.strings)));
  }

  land(index: number, offset: number, bytes: Bytes): void {
    python.heap.at((this.places as number[])[index] + offset, bytes.length).set(bytes);
  }

  /** Takes over the tensors on the GPU, and copies the others. */
  deliver(values: Value[]): void {
    const places =
      this.places ??
      this.makeRoom(values.map((value) => (value instanceof GpuTensor ? null : headerOf(value, value.data))));
    values.forEach((value, index) => {
      if (value instanceof GpuTensor) register(places[index], value);
      else if (!Array.isArray(value.data)) this.land(index, 0, value.data);
    });
  }

  private makeRoom(headers: (Header | null)[]): number[] {
    const { heap } = python;
    const address = python.makeRoom(this.ticket, JSON.stringify(headers));
    this.places = headers.map((header, index) => {
      const place = heap.word(address, index);
      return header ? heap.word(place) : place;
    });
    return this.places;
  }
}

function headerOf({ type, dims }: Pick<HostTensor, "type" | "dims">, data?: HostTensor["data"]): Header {
  return Array.isArray(data) ? [type, dims, data] : [type, dims];
}
