#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <string>

#include "approxnn/error.hpp"
#include "machine.hpp"

namespace approxnn::test {

// Gives a test the stand-in's defaults, and fails it if it leaves anything open or selected.
struct FreshMachine {
  FreshMachine() {
    machine = {};
    unsetenv("NVIDIA_TF32_OVERRIDE");
  }
  ~FreshMachine() {
    CHECK(machine.open_handles == 0);
    CHECK(machine.current_device == kNoDevice);
  }
};

// The message of the Error that `work` throws, or nothing.
template <class Work>
std::string error_of(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

}  // namespace approxnn::test
