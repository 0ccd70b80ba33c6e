// Whole training runs on the stand-in, against the same runs on the CPU.
#include "backends/cuda/cuda_backend.hpp"
#include "backends/devices.hpp"
#include "core/message.hpp"
#include "cuda/fresh_machine.hpp"
#include "train/run/stored_tensors.hpp"
#include "train/trainer.hpp"

namespace approxnn::test {
namespace {

// The data is handed over in memory. Each pass has its own table, and the last batch is short.
constexpr const char* kModel = R"(
data: {name: spirals}
multiplier: mbm:7
layers:
  - {type: approx_dense, units: 20}
  - relu
  - {type: dropout, rate: 0.25}
  - {type: approx_dense, units: 3, multiplier: {input_gradient: mitchell:9, weight_gradient: trunc:12}}
loss: softmax_cross_entropy
training: {epochs: 2, batch_size: 16}
)";
// No product is exact. The second convolution's are integer ones, with and without a zero point.
constexpr const char* kImageLayers = R"(layers=[
  {type: approx_conv2d, filters: 3, kernel: 3, padding: 1}, relu,
  {type: max_pool2d, kernel: 2, stride: 1},
  {type: approx_conv2d, filters: 2, kernel: 2, padding: 1, stride: [1, 2],
   multiplier: {forward: drum:u8:4, weight_gradient: drum:s8:4, input_gradient: mitchell:u8}},
  {type: avg_pool2d, kernel: 2, stride: 1}, flatten,
  {type: approx_dense, units: 3,
   multiplier: {forward: mitchell:s8, weight_gradient: mbm:9, input_gradient: mitchell:23}}])";
constexpr const char* kResidualLayers = R"(layers=[
  {type: approx_conv2d, filters: 4, kernel: 2, padding: 1, dilation: 2, bias: false}, batch_norm,
  relu6, {type: approx_conv2d, filters: 4, kernel: 1, groups: 2, multiplier: drum:s8:4},
  {type: shortcut, input: input, channels: 4}, {type: add, inputs: [3, 4]},
  {type: max_pool2d, kernel: 3, stride: 1, padding: 1}, {type: concat, inputs: [5, 6]},
  global_avg_pool2d, {type: approx_dense, units: 3}])";
constexpr int64_t kSamples = 100, kFeatures = 12;

void no_warning(const std::string& warning) { FAIL(warning); }

Samples random_samples(int64_t count, uint64_t seed) {
  Array features = Array::zeros(Scalar::uint8, {count, kFeatures});
  Array labels = Array::zeros(Scalar::int32, {count});
  for (int64_t i = 0; i < features.size(); ++i)
    features.values<uint8_t>()[i] = rules::RandomStream{seed, 0}.below(i, 256);
  for (int64_t i = 0; i < count; ++i)
    labels.values<int32_t>()[i] = features.values<uint8_t>()[i * kFeatures] / 86;
  Samples samples = samples_from(std::move(features), "features");
  add_labels(samples, labels, Loss::softmax_cross_entropy, "labels");
  return samples;
}

struct Training : FreshMachine {
  Dataset data{random_samples(kSamples, 1), random_samples(20, 2)};
  std::unique_ptr<Backend> cpu = open_device("cpu", 1), cuda = make_cuda_backend(0);

  Trainer start(Backend& backend, const std::vector<std::string>& changes = {}) const {
    return {backend, read_model(parse_yaml(kModel, "model", {}), {changes}, no_warning), data,
            no_warning};
  }
};

void take_steps(Trainer& trainer, int steps) {
  for (int step = 0; step < steps; ++step) trainer.step();
}

// Of the weights, the optimizer's state and every epoch's metrics.
std::string hash_of(const Trainer& trainer) { return content_sha256(trainer.checkpoint()); }

std::string final_hash(Trainer trainer) {
  while (!trainer.is_finished()) trainer.step();
  return hash_of(trainer);
}

TEST_CASE_FIXTURE(Training, "training with CUDA ends in the CPU's bits") {
  const std::vector<std::string> variations[] = {
      {"optimizer={type: adam, schedule: cosine}"},
      {"optimizer={type: sgd, momentum: 0.9, nesterov: true, clip_norm: 0.1, weight_decay: 0.01}"},
      {"optimizer=adagrad", "data.normalize=standardize", "data.validation=0.2"},
      {"optimizer=rmsprop", "layers.0.initializer=he_normal"},
      {"optimizer=adadelta"},
      {"optimizer=dc_sgd", "training.workers=3"},
  };
  for (const std::vector<std::string>& changes : variations) {
    CAPTURE(changes[0]);
    machine.calls.clear();
    const std::string expected = final_hash(start(*cpu, changes));
    CHECK(final_hash(start(*cuda, changes)) == expected);
    CHECK(machine.calls["cudaGraphLaunch"] > 0);
    CHECK(machine.calls["dlopen"] == 0);
  }
}

TEST_CASE_FIXTURE(Training, "a residual network trains with CUDA to the CPU's bits") {
  const std::vector<std::string> changes = {
      kResidualLayers, "data.shape=[1, 3, 4]", "optimizer=adamw", "training.epochs=1",
      "quantization={weights: per_channel, calibration: mse, gradient: lut2d}"};
  CHECK(final_hash(start(*cuda, changes)) == final_hash(start(*cpu, changes)));
}

TEST_CASE_FIXTURE(Training, "a CNN with integer tables trains with CUDA to the CPU's bits") {
  for (const char* quantization : {"quantization.unsigned=zero_point",
                                   "quantization={unsigned: sign_magnitude, gradient: lut1d}"}) {
    CAPTURE(quantization);
    const std::vector<std::string> changes = {kImageLayers, "data.shape=[1, 3, 4]", quantization};
    Trainer trainer = start(*cuda, changes);
    take_steps(trainer, 8);  // into the second epoch
    machine.calls.clear();
    take_steps(trainer, 5);
    for (const char* call : {"cudaMalloc", "cudaMemcpyAsync", "cudaStreamSynchronize"})
      CHECK_MESSAGE(machine.calls[call] == 0, std::string(call));
    CHECK(final_hash(std::move(trainer)) == final_hash(start(*cpu, changes)));
  }
}

TEST_CASE_FIXTURE(Training, "units train with CUDA to the CPU's bits, and never wait for a scale") {
  const std::vector<std::string> changes = {"multiplier=exact", R"(layers=[
    {type: approx_dense, units: 34, multiplier: {forward: exact:mxfp4, weight_gradient: h100:e5m2}},
    {type: approx_dense, units: 5, multiplier: {operands: e4m3, scaling: tensor, multiplier: lmul:3,
      rounding: stochastic, accumulator: {format: e6m9, rounding: stochastic, chunk: 8}}},
    {type: approx_dense, units: 3, multiplier: {multiplier: drum:s8:4, accumulator: {bits: 40},
      weight_gradient: exact:bf16, input_gradient: {operands: posit8}}}])"};
  Trainer trainer = start(*cuda, changes);
  take_steps(trainer, 8);
  machine.calls.clear();
  take_steps(trainer, 5);
  for (const char* call : {"cudaMalloc", "cudaMemcpyAsync", "cudaStreamSynchronize"})
    CHECK_MESSAGE(machine.calls[call] == 0, std::string(call));
  CHECK(final_hash(std::move(trainer)) == final_hash(start(*cpu, changes)));
}

TEST_CASE_FIXTURE(Training, "training with cuBLAS stays close to the CPU") {
  const std::vector<std::string> changes = {"multiplier=exact", "layers.3.multiplier=exact"};
  Trainer on_cpu = start(*cpu, changes), on_cuda = start(*cuda, changes);
  for (Trainer* trainer : {&on_cpu, &on_cuda}) take_steps(*trainer, 14);
  CHECK(machine.calls["cublasSgemmStridedBatched"] >= 14 * 5);
  CHECK(on_cuda.history().at(1).train_loss ==
        doctest::Approx(on_cpu.history().at(1).train_loss).epsilon(1e-5));
}

TEST_CASE_FIXTURE(Training, "a checkpoint goes from CUDA to the CPU and back within an epoch") {
  const std::vector<std::string> changes = {"training.workers=2"};
  Trainer first = start(*cuda, changes), second = start(*cpu, changes);
  Trainer third = start(*cuda, changes);
  take_steps(first, 3);
  second.resume(first.checkpoint(), "first");
  take_steps(second, 6);
  third.resume(second.checkpoint(), "second");
  CHECK(third.steps_done() == 9);
  CHECK(final_hash(std::move(third)) == final_hash(start(*cpu, changes)));
}

TEST_CASE_FIXTURE(Training, "a step with CUDA is one launch, with no allocation, copy or wait") {
  Trainer trainer = start(*cuda, {"optimizer.clip_norm=1"});
  take_steps(trainer, 8);  // into the second epoch
  machine.calls.clear();
  take_steps(trainer, 5);
  machine.calls.erase("cudaSetDevice");
  machine.calls.erase("cudaGraphExecKernelNodeSetParams");
  CHECK(machine.calls == std::map<std::string, long>{{"cudaGraphLaunch", 5}});
}

TEST_CASE_FIXTURE(Training, "data too large for the GPU is streamed, to the same bits") {
  data.train = random_samples(40'000, 1);
  machine.memory_bytes = data.train.features.bytes.size();
  const std::vector<std::string> changes = {"layers.3.multiplier=mbm:7"};  // no wide table
  Trainer on_cpu = start(*cpu, changes), on_cuda = start(*cuda, changes);
  take_steps(on_cpu, 12);
  take_steps(on_cuda, 2);
  machine.calls.clear();
  const long downloads = machine.downloads;
  take_steps(on_cuda, 10);
  CHECK(machine.calls["cudaMemcpyAsync"] == 2 * 10);  // features and labels
  CHECK(machine.downloads == downloads);
  CHECK(machine.calls["cudaMalloc"] == 0);
  CHECK(machine.calls["cudaStreamSynchronize"] == 0);
  CHECK(hash_of(on_cuda) == hash_of(on_cpu));
}

TEST_CASE_FIXTURE(Training,
                  "running out of GPU memory is a clear error, and the GPU stays usable") {
  const std::string expected = final_hash(start(*cpu));
  machine.memory_bytes = 2'000'000;
  const auto error_with = [&](const std::string& change) {
    return error_of([&] { start(*cuda, {change, "training.batch_size=100"}).step(); });
  };
  CHECK(error_with("layers.0.units=50000").starts_with("out of GPU memory"));  // the weights
  CHECK(error_with("layers.0.units=1500").starts_with("out of GPU memory"));   // within a step
  CHECK(final_hash(start(*cuda)) == expected);
}

}  // namespace
}  // namespace approxnn::test
