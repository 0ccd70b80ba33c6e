#pragma once

#include "io/setting.hpp"
