# 16-bit sums of 32,768 products each, unbroken and in chunks of 64 that are added in the same format.
# The network is trained exactly, and its last layer is then scored through each accumulator.
model:
  data: {name: fashion-mnist}
  layers:
    - {type: dense, units: 32}
    - relu
    - {type: dense, units: 32768}
    - relu
    - {type: approx_dense, units: 10}
  loss: softmax_cross_entropy
  optimizer: {type: adam, learning_rate: 0.0003}
  training: {epochs: 1, batch_size: 128}
mode: evaluate
seeds: [1, 2, 3]
multipliers: [exact:fp16]
vary:
  multiplier.accumulator:
    - {format: bf16}
    - {format: bf16, chunk: 64, total: bf16}
    - {format: e6m9}
    - {format: e6m9, chunk: 64, total: e6m9}
    - {format: fp16}
    - {format: fp16, chunk: 64, total: fp16}
