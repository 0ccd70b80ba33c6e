# The circuits of docs/from-verilog.md and some built-ins, on ResNet-20's accuracy against energy.
model: ../models/resnet20.yaml
init: resnet20/weights.safetensors
multipliers: [../runs/mul8/*.lut, mitchell:u8, drum:u8:4]
costs: synthesize
mode: evaluate
set:
  data.train: {file: resnet20/train.npz, features: images, labels: labels}
  data.test: {file: resnet20/test.npz, features: images, labels: labels}
  quantization: {unsigned: sign_magnitude, weights: per_channel}
