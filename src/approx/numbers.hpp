#pragma once

#include "core/numbers.hpp"
