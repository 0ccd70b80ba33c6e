// The part of the driver that the back end calls.
#pragma once

#include "loader.hpp"

inline namespace stand_in {

enum CUresult : unsigned char { CUDA_SUCCESS };
using CUcontext = struct FakeContext*;

CUresult cuCtxGetCurrent(CUcontext* context);
CUresult cuCtxSetCurrent(CUcontext context);

}  // namespace stand_in
