// jax-js as a contender, behind the same interface as the others. It has no 64-bit integers, and keeps no cache.

import { defaultDevice, init, jit, numpy as np } from "@jax-js/jax";
import { ONNXModel } from "@jax-js/onnx";
import type { Runtime, Session, Tensor, Values } from "../../tools/harness/runtime";
import type { Contender } from "./contender";
import { JavaScriptContender } from "./javascript";

class HostTensor {
  constructor(
    readonly type: string,
    readonly data: Tensor["data"],
    readonly dims: readonly number[],
  ) {}

  dispose(): void {}
}

function upload({ data, dims }: Tensor): np.Array {
  const narrow = data instanceof BigInt64Array ? Int32Array.from(data, Number) : data;
  return np.array(narrow as Float32Array<ArrayBuffer>, { shape: [...dims] });
}

async function create(url: string): Promise<Session> {
  const model = new ONNXModel(await (await fetch(url)).bytes());
  const compiled = jit((inputs: Record<string, np.Array>) => model.run(inputs));
  return {
    outputNames: model.model.graph?.output.map(({ name }) => name) ?? [],
    async run(feeds) {
      const results = compiled(Object.fromEntries(Object.entries(feeds).map(([name, feed]) => [name, upload(feed)])));
      const outputs: Record<string, HostTensor> = {};
      for (const [name, array] of Object.entries(results)) {
        const { dtype, shape } = array;
        outputs[name] = new HostTensor(dtype, await array.data(), shape);
      }
      return outputs as Values;
    },
    async release() {
      compiled.dispose();
      model.dispose();
    },
  };
}

class Jax extends JavaScriptContender {
  protected options(): object {
    return {};
  }
}

export async function loadJax(): Promise<Contender> {
  await init("webgpu");
  defaultDevice("webgpu");
  return new Jax({ InferenceSession: { create }, Tensor: HostTensor } as unknown as Runtime);
}
