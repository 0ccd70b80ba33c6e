#include "approx/import/hardware/clocking.hpp"

#include <algorithm>
#include <chrono>

#include "approx/import/tools.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// The result before the first clock edge, and after each cycle.
struct Trace {
  std::vector<Literals> results;
  bool is_at_rest = false;  // the state has stopped changing, so the last result stays for good
};

class Machine {
 public:
  // `on_cycle` may throw to end a run.
  Machine(const Design& design, const Wiring& wiring, Logic& logic, std::function<void()> on_cycle)
      : design_(design),
        wiring_(wiring),
        logic_(logic),
        on_cycle_(std::move(on_cycle)),
        unknowns_(design.net_count, kUnset) {}

  // Powers up and resets first.
  Trace run_afresh(bool inverted_operands = false) {
    state_.clear();
    // With no clock, only a latch holds a value, which is that of unknown earlier operands.
    for (const Cell& delay : design_.delays)
      state_.push_back(delay.initial && wiring_.has(Control::Role::clock) ? *delay.initial
                                                                          : unknown(delay.output));
    is_inverted_ = inverted_operands;
    if (wiring_.has(Control::Role::clock) && wiring_.has(Control::Role::reset)) {
      step(Control::Role::reset, false);
      for (int cycle = 0; cycle < kResetCycles; ++cycle) run_cycle(Control::Role::reset);
    }
    return run_on(inverted_operands);
  }

  // Holds the operands until nothing changes.
  Trace run_on(bool inverted_operands = false) {
    is_inverted_ = inverted_operands;
    Trace trace{{step(Control::Role::start, false)}, !wiring_.has(Control::Role::clock)};
    if (wiring_.done) std::ranges::fill(trace.results[0], unknown(0));
    for (int cycle = 0; !trace.is_at_rest && cycle < 2 * kMostLatency; ++cycle) {
      const Literal was_done = done_;
      if (cycle == 1) step(Control::Role::enable, false);
      const Literals before = state_;
      Literals result = run_cycle(cycle == 0 ? Control::Role::start : Control::Role::enable);
      for (size_t bit = 0; wiring_.done && bit < result.size(); ++bit)
        result[bit] =
            logic_.choose(logic_.both(done_, was_done ^ 1), trace.results.back()[bit], result[bit]);
      trace.results.push_back(std::move(result));
      trace.is_at_rest = cycle > 0 && state_ == before;
    }
    return trace;
  }

 private:
  static constexpr Literal kUnset = -1;

  Literal unknown(Net net) {
    if (unknowns_[net] == kUnset) unknowns_[net] = logic_.new_unknown();
    return unknowns_[net];
  }

  Literals run_cycle(Control::Role active) {
    on_cycle_();
    step(active, true);
    return step(active, false);
  }

  Literals step(Control::Role active, bool clock) {
    Literals values(design_.net_count, kUnset);
    values[0] = 0;
    values[1] = 1;
    for (const auto& [net, level] : wiring_.tied) values[net] = level;
    for (const Control& control : wiring_.controls)
      values[control.port.nets[0]] = control.level(active, clock);
    int bit = 0;
    for (const PortGroup* operand : {&wiring_.first, &wiring_.second})
      for (const Net net : operand->nets()) values[net] = logic_.operand(bit++) ^ is_inverted_;
    for (size_t i = 0; i < state_.size(); ++i) values[design_.delays[i].output] = state_[i];

    const auto at = [&](Net net) { return values[net] == kUnset ? unknown(net) : values[net]; };
    for (const Cell& gate : design_.gates) {
      const Literal a = at(gate.inputs[0]), b = at(gate.inputs[1]), c = at(gate.inputs[2]);
      values[gate.output] = output_of(gate, a, b, c);
    }
    for (size_t i = 0; i < state_.size(); ++i) state_[i] = at(design_.delays[i].inputs[0]);
    if (wiring_.done) done_ = at(wiring_.done->nets[0]);
    Literals result;
    for (const Net net : wiring_.result.nets()) result.push_back(at(net));
    return result;
  }

  Literal output_of(const Cell& gate, Literal a, Literal b, Literal c) {
    switch (gate.type) {
      case Cell::Type::inverse:
        return a ^ 1;
      case Cell::Type::both:
        return logic_.both(a, b);
      case Cell::Type::either:
        return logic_.either(a, b);
      case Cell::Type::differ:
        return logic_.differ(a, b);
      case Cell::Type::same:
        return logic_.differ(a, b) ^ 1;
      case Cell::Type::choice:
        return logic_.choose(c, a, b);
      case Cell::Type::contest: {
        const Literal clash = logic_.both(logic_.differ(a, b), unknown(gate.output));
        return logic_.either(clash, logic_.both(a, b));
      }
      default:
        return a;
    }
  }

  const Design& design_;
  const Wiring& wiring_;
  Logic& logic_;
  std::function<void()> on_cycle_;
  Literals unknowns_, state_;
  Literal done_ = 0;
  bool is_inverted_ = false;
};

// How many of the results come before those that agree with the last, for the trial operands.
int results_before_last_change(const Logic& logic, const std::vector<Literals>& results,
                               size_t pairs = SIZE_MAX) {
  const size_t width = results[0].size();
  Literals all;
  for (const Literals& result : results) all.insert(all.end(), result.begin(), result.end());
  size_t changing = 0;
  logic.evaluate(all, some_trial_pairs(logic.bits(), pairs),
                 [&](size_t, const std::vector<Lanes>& lanes) {
                   for (size_t i = changing * width; i < all.size(); ++i)
                     if (lanes[i] != lanes[all.size() - width + i % width])
                       changing = i / width + 1;
                 });
  return static_cast<int>(changing);
}

bool are_alike(const Logic& logic, const Literals& one, const Literals& other) {
  return one == other || results_before_last_change(logic, {one, other}) == 0;
}

// The logic of a result that has been cleared may still read the operands.
bool follows_operands(const Logic& logic, const Literals& result) {
  bool varies = false;
  logic.evaluate(result, some_trial_pairs(logic.bits(), 4096),
                 [&](size_t, const std::vector<Lanes>& bits) {
                   for (const auto [value, unknown] : bits)
                     varies |= unknown != 0 || (value != 0 && ~value != 0);
                 });
  return varies && logic.reads_operands(result);
}

// At the wrong level a control shuts the operands out. One that changes the result is a mode.
void try_levels(Machine& machine, Wiring& wiring, const Logic& logic, const std::string& where) {
  Literals result = machine.run_afresh().results.back();
  for (auto& [port, role, level] : wiring.controls) {
    const bool is_alive = follows_operands(logic, result);
    const bool could_be_mode = role == Control::Role::enable || !wiring.has(Control::Role::clock);
    if (role == Control::Role::clock || (is_alive && !could_be_mode)) continue;
    level = !level;
    const Literals other = machine.run_afresh().results.back();
    level = !level;
    if (!follows_operands(logic, other)) continue;
    if (!is_alive) {
      level = !level;
      result = other;
    } else if (!are_alike(logic, result, other)) {
      reject("{}: its input {} changes the result; hold it with --tie PORT=VALUE", where,
             in_quotes(port.name));
    }
  }
}

std::string described(const Wiring& wiring) {
  constexpr const char* kRoles[] = {"clock", "reset", "start", "enable"};
  std::vector<std::string> parts;
  parts.reserve(wiring.controls.size());
  for (const auto& [port, role, level] : wiring.controls)
    parts.push_back(fmt::format("{} {}{}", kRoles[static_cast<int>(role)], port.name,
                                level ? "" : " (active low)"));
  if (wiring.done) parts.push_back("read when " + wiring.done->name + " rises");
  return join(parts);
}

SettledResult settle_as_wired(const Design& design, Wiring& wiring, const std::string& where,
                              const ImportRequest& request) {
  SettledResult settled{Logic({wiring.first.width(), wiring.second.width()})};
  const Logic& logic = settled.logic;
  const auto started = std::chrono::steady_clock::now();
  Machine machine(design, wiring, settled.logic, [&] {
    if (std::chrono::steady_clock::now() - started >
        std::chrono::duration<double>(time_limit(request)))
      throw ProgramFailure(
          fmt::format("{}: running its clock was stopped after {} s; if it is slow rather than "
                      "stuck, raise --time-limit",
                      where, time_limit(request)));
  });
  if (!wiring.controls.empty()) try_levels(machine, wiring, logic, where);
  Trace trace = machine.run_afresh();
  if (!wiring.has(Control::Role::clock)) {
    if (!wiring.controls.empty()) request.inform(where + ": " + described(wiring));
    settled.bits = trace.results[0];
    return settled;
  }

  const auto latency_of = [&](const Trace& one) {
    // A few pairs show most designs that never settle, and their logic is large.
    int latency = results_before_last_change(logic, one.results, 256);
    if (latency <= kMostLatency || one.is_at_rest)
      latency = results_before_last_change(logic, one.results);
    if (latency > kMostLatency && !one.is_at_rest)
      reject(
          "{}: its result never settles; with the operands held, it still changes after {} clock "
          "cycles ({}). If it accumulates, choose the multiplier inside it with --top",
          where, kMostLatency, described(wiring));
    return latency;
  };
  int latency = latency_of(trace);
  settled.cycles = std::max(latency, 1);
  // Where only the trial operands show that it has settled, others get as long again.
  settled.bits = trace.is_at_rest ? trace.results.back() : trace.results[2 * latency];
  if (logic.reads_unknowns(settled.bits) && !logic.reads_operands(settled.bits))
    reject(
        "{}: its result stays unknown ({}); is a signal undriven, held in a latch, or never reset?",
        where, described(wiring));
  if (!follows_operands(logic, settled.bits))
    reject(
        "{}: its result settles at a value that doesn't depend on the operands ({}); hold a "
        "control at the level that it needs with --tie PORT=VALUE",
        where, described(wiring));

  // In use, one pair follows another with no reset, unless the reset is what takes the operands.
  const Literals earlier = machine.run_afresh(true).results.back();
  const Trace following = machine.run_on();
  if (are_alike(logic, following.results.back(), trace.results.back()))
    latency = latency_of(following);
  else if (!wiring.has(Control::Role::reset) ||
           !are_alike(logic, following.results.back(), earlier))
    reject(
        "{}: its result depends on earlier operands, and no table stands for such a circuit ({})",
        where, described(wiring));
  request.inform(fmt::format("{}: {}; latency {} cycle{}", where, described(wiring), latency,
                             latency == 1 ? "" : "s"));
  return settled;
}

}  // namespace

// A result that stays is the better witness, since many designs say `done` a cycle early.
SettledResult settle(const Design& design, Wiring& wiring, const std::string& where,
                     const ImportRequest& request) {
  const Wiring as_named = wiring;
  wiring.done.reset();
  try {
    return settle_as_wired(design, wiring, where, request);
  } catch (const ProgramFailure&) {
    throw;
  } catch (const InputError&) {
    if (!as_named.done || !wiring.has(Control::Role::clock)) throw;
  }
  wiring = as_named;
  return settle_as_wired(design, wiring, where, request);
}

}  // namespace approxnn
