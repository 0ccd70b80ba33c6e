// The loader through which the back end finds the driver and cuBLAS.
#pragma once

#include <dlfcn.h>

#define dlopen fake_dlopen
#define dlsym fake_dlsym
#define dlerror fake_dlerror

inline namespace stand_in {

void* fake_dlopen(const char* path, int flags);
void* fake_dlsym(void* library, const char* name);
const char* fake_dlerror();

}  // namespace stand_in
