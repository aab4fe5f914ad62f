// The demo's page: it tokenises, hands the tokens to search.py, and shows the ranking.

import { Tokenizer } from "@huggingface/tokenizers";
import source from "./search.py";

declare const onnxide: { runPython(source: string): Promise<unknown> };

const TEXTS = [
  "Simmer the lentils with garlic and cumin for a quick dinner.",
  "The night train to Vienna leaves from platform four.",
  "Puppies need a short walk several times a day.",
  "A graphics card runs thousands of threads at once.",
  "The central bank raised interest rates again.",
  "Heavy rain and wind are expected this weekend.",
  "She scored the winning goal in the last minute.",
  "Jupiter has more than ninety moons.",
];

const select = <T extends HTMLElement>(selector: string) => document.querySelector(selector) as T;
const [input, button] = [select<HTMLInputElement>("input"), select<HTMLButtonElement>("button")];
const status = select("[role=status]");
let tokenizer: Tokenizer;

function element<K extends keyof HTMLElementTagNameMap>(tag: K, properties: Partial<HTMLElementTagNameMap[K]> = {}) {
  return Object.assign(document.createElement(tag), properties);
}

async function load(): Promise<void> {
  if (!(await navigator.gpu?.requestAdapter())) throw new Error("This browser has no WebGPU. Try a recent Chrome.");
  const json = async (name: string) => (await fetch(`models/minilm.${name}.json`)).json();
  tokenizer = new Tokenizer(await json("tokenizer"), await json("tokenizer_config"));
  await onnxide.runPython(`${source}\nsearch = Search()`);
  status.textContent = "Loading MiniLM (90 MB) and compiling it…";
  const url = new URL("models/minilm.onnx", location.href);
  const texts = TEXTS.map((text) => tokenizer.encode(text).ids);
  await onnxide.runPython(`await search.load(${JSON.stringify(url)}, ${JSON.stringify(texts)})`);
}

async function search(): Promise<void> {
  const { ids } = tokenizer.encode(input.value);
  const start = performance.now();
  const scores = (await onnxide.runPython(`await search.scores(${JSON.stringify(ids)})`)) as number[];
  status.textContent = `Answered on WebGPU in ${(performance.now() - start).toFixed(1)} ms, from ${ids.length} tokens.`;
  const ranked = scores.map((score, index) => ({ score, text: TEXTS[index] })).sort((a, b) => b.score - a.score);
  const items = ranked.map(({ score, text }) => {
    const item = element("li");
    const figure = element("data", { value: `${score}`, textContent: score.toFixed(2) });
    item.append(element("span", { textContent: text }), element("meter", { value: score }), figure);
    return item;
  });
  select("ol").replaceChildren(...items);
}

/** Keeps the button off during the work, and shows what went wrong. */
async function attempt(work: () => Promise<void>): Promise<boolean> {
  button.disabled = true;
  status.classList.remove("failed");
  try {
    await work();
    return true;
  } catch (error) {
    status.textContent = String(error);
    status.classList.add("failed");
    return false;
  }
}

async function answer(): Promise<void> {
  await attempt(search);
  input.disabled = button.disabled = false;
}

select("code").textContent = source;
select("form").addEventListener("submit", (event) => {
  event.preventDefault();
  void answer();
});
if (await attempt(load)) await answer();
