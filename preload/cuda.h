/* What the dlsym hook needs of the driver's hooks. */
#pragma once

#include "rewrite/cuda/cuda.h"

/* CUDA_ENTRIES if the name is none of them. */
enum cuda_entry cuda_entry_named(const char *name);

/* A function that watches the calls of `real`; or `real` itself, if that is not to be watched. */
cuda_function *cuda_stand_in(enum cuda_entry entry, cuda_function *real);
