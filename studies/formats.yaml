# Number formats, trained from scratch on Fashion-MNIST with all three passes in the format. The last
# three put a 3-bit mantissa circuit between E4M3 operands, and their baseline is exact:e4m3.
model: ../models/mlp.yaml
multipliers:
  - exact:bf16
  - exact:e5m2
  - exact:e2m1
  - exact:mxfp8
  - exact:mxfp6
  - exact:mxfp4
  - {name: h100:e4m3 scaled, multiplier: h100:e4m3, scaling: tensor}
  - {name: e4m3 trunc:3, operands: e4m3, scaling: tensor, multiplier: trunc:3}
  - {name: e4m3 lmul:3, operands: e4m3, scaling: tensor, multiplier: lmul:3}
  - {name: e4m3 lmul_adder:3, operands: e4m3, scaling: tensor, multiplier: lmul_adder:3}
seeds: [1, 2, 3]
set: {training.epochs: 3}
