#include "parallel/train_on_ranks.hpp"

#include <nlohmann/json.hpp>

#include "approx/unit.hpp"
#include "core/float_mode.hpp"
#include "core/message.hpp"
#include "parallel/rank_group.hpp"

namespace approxnn::parallel {
namespace {

void require_same_on_all(World& world, const Model& model, const Dataset& data) {
  Identity mine = model.identity();
  mine["approxnn's version"] = APPROXNN_VERSION;
  mine["training.epochs"] = std::to_string(model.training.epochs);
  mine["training.parallel"] = kParallelNames[static_cast<size_t>(model.training.parallel)];
  mine["the data's hash"] = data.sha256().substr(0, 16);
  const std::string first = world.gather(nlohmann::json(mine).dump())[0];
  world.all_or_none([&] {
    if (const auto found = first_difference(mine, nlohmann::json::parse(first)))
      reject("{} is {} here, but {} on rank 0; all ranks need the same model, data and tables",
             found->key, found->one, found->other);
  });
}

void require_fitting_launch(const World& world, const Model& model, const RunOptions& options) {
  if (options.replay) reject("--replay: runs in one process; start it without mpirun");
  if (model.training.parallel == Parallel::none)
    reject("{}: started as {} ranks, but training.parallel is none; set it to sync or async",
           model.name, world.size());
  if (model.training.parallel == Parallel::async && world.size() - 1 > kMaxWorkers)
    reject("{}: async takes up to {} ranks, not {}", model.name, kMaxWorkers + 1, world.size());
}

void warn_of_divided_sums(const Model& model, const Warn& warn) {
  if (model.training.parallel != Parallel::sync) return;
  for (const LayerPlan& layer : model.layers) {
    const Multiplier& multiplier = layer.multipliers[kWeightGradient];
    const Unit unit = multiplier.unit();
    if (layer.type == "approx_dense" &&
        (unit.accumulator != Accumulator() || unit.scaling == Scaling::block))
      return warn(fmt::format(
          "{}: each rank takes its own part of the batch through the accumulator and the blocks of "
          "{}, so the weight gradients depend on the number of ranks",
          model.name, in_quotes(multiplier.name())));
  }
}

// Rank 0 goes first, so that it alone reports a model or a checkpoint that it can't use.
void follow(World& world, RankGroup& group, Backend& backend, const Model& model,
            const Dataset& data) {
  const StandardFloatMode float_mode;
  world.all_or_none([] {});
  Trainer trainer(backend, model, data, ignore_warning);
  group.start(trainer);
  world.barrier();  // a worker that starts late is not a stale one
  group.follow(trainer);
  world.all_or_none([] {});
}

std::unique_ptr<Trainer> lead(World& world, RankGroup& group, Backend& backend, const Model& model,
                              const Dataset& data, RunOptions options, Observer observer) {
  warn_of_divided_sums(model, observer.warn);
  bool has_started = false;
  options.gradient_source = &group;
  observer.on_start = [&, callers = observer.on_start](Trainer& trainer) {
    has_started = true;
    world.all_or_none([] {});
    group.start(trainer);
    world.barrier();
    callers(trainer);
  };
  observer.on_step = [&, callers = observer.on_step](const Trainer& trainer) {
    return callers(trainer) && !group.wants_to_stop();
  };
  // These two failures come while the others await orders, so all end in order. Any other aborts.
  std::unique_ptr<Trainer> trainer;
  std::exception_ptr failure;
  try {
    trainer = train(backend, model, data, options, observer);
    trainer->use_gradient_source(nullptr);
  } catch (const DivergedError&) {
    failure = std::current_exception();
  } catch (const InputError&) {
    if (has_started) throw;
    failure = std::current_exception();
  }
  if (has_started) group.dismiss();
  world.all_or_none([&] {
    if (failure) std::rethrow_exception(failure);
  });
  return trainer;
}

}  // namespace

std::unique_ptr<Trainer> train_on_ranks(World& world, Backend& backend, const Model& model,
                                        const Dataset& data, const RunOptions& options,
                                        const Observer& observer,
                                        const std::function<bool()>& interrupted) {
  if (world.size() == 1) return train(backend, model, data, options, observer);
  require_same_on_all(world, model, data);
  world.all_or_none([&] { require_fitting_launch(world, model, options); });
  const auto make_group =
      model.training.parallel == Parallel::sync ? make_sync_group : make_async_group;
  const std::unique_ptr<RankGroup> group = make_group(world.transport(), interrupted);
  if (world.rank() == 0) return lead(world, *group, backend, model, data, options, observer);
  follow(world, *group, backend, model, data);
  return nullptr;
}

}  // namespace approxnn::parallel
