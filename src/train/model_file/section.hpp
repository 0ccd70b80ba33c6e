#pragma once

#include "io/section.hpp"
