"""What a session prepares for its next run: commands that are encoded ahead, and arrays for large results."""

from tests.browser.spies import Spied

ADD_SIXTY = """
    /** Gives how many dispatches were encoded before the run began to wait, and throws if its answer is wrong. */
    const addSixty = async (session, length, start) => {
        const x0 = new Tensor("float32", Float32Array.from({ length }, (_, index) => start + index));
        let [encoded, waiting] = [0, false];
        const count = (dispatch, ...grid) => (waiting || encoded++, dispatch(...grid));
        const wait = (map, ...range) => ((waiting = true), map(...range));
        const run = () => replacing(GPUBuffer, "mapAsync", wait, () => session.run({ x0 }));
        const { x60 } = await replacing(GPUComputePassEncoder, "dispatchWorkgroups", count, run);
        if (x60.size !== length || x60.data.some((y, index) => y !== start + index + 60)) throw Error(`${x60.data}`);
        return encoded;
    };
"""


def test_a_run_that_repeats_was_encoded_while_the_last_one_waited(spied):
    encoded = spied.js(
        ADD_SIXTY
        + """
        return using(open("many_kernels"), async (session) => {
            const encoded = [];
            for (const length of [5, 5, 5, 5, 5, 700, 700, 700, 700, 5]) {
                encoded.push(await addSixty(session, length, encoded.length));
            }
            return encoded;
        });
    """
    )
    assert encoded[:1] + encoded[3:6] + encoded[8:] == [60, 0, 0, 60, 0, 60]


def test_sessions_that_take_turns_keep_their_own_commands(spied):
    assert spied.js(
        ADD_SIXTY
        + """
        return using(open("many_kernels"), (first) => using(open("many_kernels"), async (second) => {
            let encoded;
            for (let turn = 0; turn < 5; turn++) {
                encoded = [await addSixty(first, 3, turn), await addSixty(second, 3, 100 + turn)];
            }
            return encoded;
        }));
    """
    ) == [0, 0]


def test_large_results_come_in_arrays_that_a_worker_touched_and_stay_the_callers(spied):
    borrowed, firsts, wrong = spied.js("""
        const fromWorker = new Set();
        const listen = function (post, message, ...rest) {
            this.addEventListener("message", ({ data }) => fromWorker.add(data.value?.buffer));
            return post(message, ...rest);
        };
        return replacing(Worker, "postMessage", listen, () => using(open("outer_product"), async (session) => {
            const results = [];
            const borrowed = () => results.filter(({ buffer }) => fromWorker.has(buffer)).length;
            while (borrowed() < 3 && results.length < 500) {
                const x = new Tensor("float32", new Float32Array(700).fill(results.length));
                results.push((await session.run({ x })).y.data);
            }
            const wrong = results.filter((data, run) => data.length !== 700 ** 2 || data.some((y) => y !== run ** 2));
            return [borrowed(), fromWorker.has(results[0].buffer), wrong.length];
        }));
    """)
    assert (borrowed, firsts, wrong) == (3, False, 0)


def test_no_array_is_ordered_for_results_that_change_their_size(spied):
    methods = spied.js("""
        return using(open("twins"), async (session) => {
            await session.run({ x: ones(3) });
            const messages = await calls(Worker, "postMessage", async () => {
                for (let run = 0; run < 5; run++) await session.run({ x: ones(50021 + run) });
            });
            return messages.map(({ method }) => method);
        });
    """)
    assert "touchedArray" not in methods


def test_large_results_come_where_no_worker_can_start(fresh_page, files):
    assert Spied(fresh_page, files).js("""
        return using(open("twins"), async (session) => {
            await session.run({ x: ones(3) });
            globalThis.Worker = undefined;
            const lasts = [];
            while (lasts.length < 4) lasts.push((await session.run({ x: ones(50000) })).negated.data.at(-1));
            return lasts;
        });
    """) == [-1, -1, -1, -1]
