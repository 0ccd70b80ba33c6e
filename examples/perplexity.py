"""A language model's perplexity on a text, with every product on each of several multipliers."""

import argparse
import math
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import approxnn.torch

MULTIPLIERS = [f"{family}:{bits}" for bits in (7, 4, 3) for family in ("trunc", "mitchell", "lmul")]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", type=Path, help="a UTF-8 file, such as WikiText-2's test set")
parser.add_argument("multipliers", nargs="*", default=MULTIPLIERS, help="names, tables or units")
parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
parser.add_argument("--exact", action="append", default=[], help="a pattern, such as lm_head")
parser.add_argument("--windows", type=int, default=8, help="from the start of the text")
parser.add_argument("--length", type=int, default=256, help="tokens in a window")
options = parser.parse_intermixed_args()
if options.windows < 1 or options.length < 2:
    parser.error("give at least one window of at least two tokens")

tokenizer = AutoTokenizer.from_pretrained(options.model)
tokens = tokenizer(options.text.read_text("utf-8-sig"), verbose=False).input_ids
if len(tokens) < (needed := options.windows * options.length):
    parser.error(f"the text has {len(tokens)} tokens, and the windows need {needed}")
windows = torch.tensor(tokens[:needed]).view(options.windows, 1, options.length)
model = AutoModelForCausalLM.from_pretrained(options.model).float().eval()


@torch.no_grad()
def perplexity() -> float:
    losses = [model(window, labels=window).loss.item() for window in windows]
    return math.exp(sum(losses) / len(losses))


print(f"{'multiplier':16}{'perplexity':>12}\n{'float32':16}{perplexity():12.2f}")
for multiplier in options.multipliers:
    loaded = approxnn.Multiplier(multiplier)
    takes_integers = "signed" in loaded.circuit.kind
    approxnn.torch.convert(
        model,
        loaded,
        products="all",
        layers=dict.fromkeys(options.exact, "exact"),
        quantization={"weights": "per_channel", "inputs": "per_token"} if takes_integers else None,
    )
    if loaded.kind == "unit" and not takes_integers:  # for tensor scaling, on other text
        approxnn.torch.calibrate(model, [torch.tensor([tokens[-options.length :]])])
    print(f"{multiplier:16}{perplexity():12.2f}", flush=True)
