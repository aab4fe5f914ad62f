"""RNN, GRU and LSTM with every input and attribute, over sequences of any length."""

from tests.cases.build import case, f16, i32, node, noise

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
DEPTH, HIDDEN = 3, 5


def _layer(name, op, direction, *, everything=True, opset=21, convert=lambda x: x, **attributes):
    """Runs two sizes of input. The longer has sequences that end early, one of them before it starts."""
    count, width = 1 + (direction == "bidirectional"), GATES[op] * HIDDEN
    const = {"w": noise(count, width, DEPTH), "r": noise(count, width, HIDDEN) / 2}
    feeds = [{"x": convert(noise(steps, batch, DEPTH))} for steps, batch in ((2, 1), (6, 4))]
    inputs = "x w r"
    if everything:
        const |= {"b": noise(count, 2 * width), "p": noise(count, 3 * HIDDEN)}
        inputs += " b lengths h c p" if op == "LSTM" else " b lengths h"
        for feed, lengths in zip(feeds, ([2], [6, 3, 0, 1]), strict=True):
            feed |= {"lengths": i32(lengths), "h": noise(count, len(lengths), HIDDEN)}
            feed |= {"c": noise(count, len(lengths), HIDDEN, seed=1)} if op == "LSTM" else {}
    outputs = "y last cell" if op == "LSTM" else "y last"
    layer = node(op, inputs, outputs, direction=direction, hidden_size=HIDDEN, **attributes)
    const = {key: convert(array) for key, array in const.items() if key in inputs.split()}
    return case(name, [layer], *feeds, const=const, opset=opset).expect(max_compiles=1, max_readbacks=1)


def directions():
    for op in GATES:
        for direction in ("reverse", "bidirectional"):
            yield _layer(f"{op}-{direction}", op, direction)
        yield _layer(f"{op}-opset-7", op, "forward", everything=False, opset=7)


def attributes():
    for op in GATES:
        yield _layer(f"{op}-clip", op, "forward", clip=0.6)
    yield _layer("input-forget", "LSTM", "forward", input_forget=1)
    yield _layer("linear-before-reset", "GRU", "bidirectional", linear_before_reset=1)
    names = ["HardSigmoid", "LeakyRelu", "Softsign", "Sigmoid", "ScaledTanh", "Elu"]
    parameters = {"activation_alpha": [0.3, 0.1, 0.9, 0.7], "activation_beta": [0.4, 1.2]}
    yield _layer("activations", "LSTM", "bidirectional", activations=names, **parameters)
    yield _layer("more-activations", "GRU", "bidirectional", activations=["Sigmoid", "Softplus", "Sigmoid", "Relu"])
    yield _layer("float16", "LSTM", "forward", everything=False, convert=f16)
    yield _layer("unknown-activation", "RNN", "forward", activations=["Cosine"]).expect(error="'cosine'")


def dispatches():
    """Six steps, the projection before them, and the first state and the outputs around them."""
    for op, each_step in (("RNN", 1), ("GRU", 2), ("LSTM", 2)):
        more = {"linear_before_reset": 1} if op == "GRU" else {}
        yield _layer(op, op, "bidirectional", everything=False, **more).expect(max_dispatches=6 * each_step + 4)


def bad_lengths():
    layer = _layer("too-long", "GRU", "forward")
    yield layer.expect(feeds=[layer.feeds[0] | {"lengths": i32([3])}], error="sequence lengths must lie in")
