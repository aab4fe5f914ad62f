// The page's end of remote.py: runs the calls that the host sends, one at a time.

export async function serve(functions: Record<string, (...args: never[]) => unknown>): Promise<void> {
  let reply = {};
  for (;;) {
    const response = await fetch(location.hash.slice(1), { method: "POST", body: JSON.stringify(reply) });
    const call: { function: string; args: never[] } | null = await response.json();
    if (!call) return;
    try {
      const called = functions[call.function];
      if (!called) throw new Error(`the page has no function ${call.function}`);
      reply = { result: await called(...call.args) };
    } catch (error) {
      reply = { error: String(error) };
    }
  }
}
