"""The documented arithmetic and optimizers in NumPy, written apart from the C++."""

import json

import numpy as np

F = np.float32


def random_table(bits, seed):
    """Asymmetric, so that swapped operands show: [first][second] -> carry << bits | fraction."""
    return np.random.default_rng(seed).integers(0, 2 << bits, (1 << bits, 1 << bits))


def save_raw(path, table):
    carry, fraction = np.divmod(table, len(table))
    path.write_bytes((128 * carry + fraction).astype(np.uint8).tobytes())


def products(table, first, second):
    """In float64, where the exact product of two float32 can neither underflow nor overflow."""
    size = len(table)
    operands = [np.where(np.abs(x) < 2.0**-126, 0, x).astype(np.float64) for x in (first, second)]
    exact = operands[0] * operands[1]
    (a, a_power), (b, b_power) = (np.frexp(np.abs(np.nan_to_num(x))) for x in operands)
    row, column = (np.maximum((2 * x - 1) * size, 0).astype(int) for x in (a, b))
    carry, fraction = np.divmod(table[row, column], size)
    value = np.copysign(np.ldexp(1 + fraction / size, a_power + b_power - 2 + carry), exact)
    value = np.where(np.isfinite(exact) & (exact != 0), value, exact)
    return np.where(np.abs(value) < 2.0**-126, 0, value).astype(F)


def matmul(table, a, b):
    total = np.zeros((len(a), b.shape[1]), F)
    with np.errstate(all="ignore"):
        for column, row in zip(a.T, b, strict=True):
            total = total + products(table, column[:, None], row[None, :])
            total[np.abs(total) < 2.0**-126] = 0
    return total


def same_bits(a, b):
    return a.shape == b.shape and bool(
        np.all((a.view(np.uint32) == b.view(np.uint32)) | (np.isnan(a) & np.isnan(b)))
    )


def update(keys, state, g, t, staleness):
    """What an optimizer subtracts from the weights; `staleness` is weights - shadow."""
    kind, a, b = keys["type"], state.get("a", 0), state.get("b", 0)
    momentum, epsilon = keys.get("momentum", 0), keys.get("epsilon", 1e-7)
    if kind == "sgd":
        a = momentum * a + g
        step = g + momentum * a if keys.get("nesterov") else a
    elif kind == "adam":
        beta1, beta2 = keys.get("beta1", 0.9), keys.get("beta2", 0.999)
        a, b = beta1 * a + (1 - beta1) * g, beta2 * b + (1 - beta2) * g * g
        top = beta1 * a + (1 - beta1) * g if keys.get("nesterov") else a
        step = np.sqrt(1 - beta2**t) / (1 - beta1**t) * top / (np.sqrt(b) + epsilon)
    elif kind == "adagrad":
        a = a + g * g
        step = g / np.sqrt(keys.get("initial_accumulator", 0.1) + a)
    elif kind == "rmsprop":
        rho = keys.get("rho", 0.9)
        a = rho * a + (1 - rho) * g * g
        step = b = momentum * b + g / np.sqrt(a + epsilon)
    elif kind == "adadelta":
        rho = keys.get("rho", 0.95)
        a = rho * a + (1 - rho) * g * g
        step = g * np.sqrt((b + epsilon) / (a + epsilon))
        b = rho * b + (1 - rho) * step * step
    else:
        rule, decay = keys.get("rule", "adaptive"), keys.get("decay", 0.95)
        a = decay * a + (1 - decay) * g * g
        c = {"constant": g * g, "adaptive": g * g / np.sqrt(a + 1e-7), "tensorflow": g}[rule]
        step = g + keys.get("lambda", 0.04 if rule == "constant" else 2) * c * staleness
    state.update(a=a, b=b)
    default_rate = {"adam": 0.001, "rmsprop": 0.001, "adadelta": 1}.get(kind, 0.01)
    return keys.get("learning_rate", default_rate) * step


def save_tensors(path, tensors):
    header, body = {}, b""
    for name, values in tensors.items():
        offsets = [len(body), len(body) + 4 * values.size]
        header[name] = {"dtype": "F32", "shape": list(values.shape), "data_offsets": offsets}
        body += values.astype(F).tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + body)


def load_tensors(path):
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    tensors = {
        name: np.frombuffer(content[start:][slice(*entry["data_offsets"])], F).reshape(
            entry["shape"]
        )
        for name, entry in json.loads(content[8:start]).items()
        if entry.get("dtype") == "F32"
    }
    assert tensors, f"{path} holds no float32 tensors"
    return tensors
