/*
 * Looking functions up in the loaded objects' own tables. dlsym would allocate, erase a pending
 * dlerror, miss a library loaded RTLD_LOCAL, and on old glibc return a symbol's oldest version.
 *
 * The list of objects is walked without the loader's lock. That is safe while the process starts,
 * and later for whatever is found in an object that it started with, since those never leave.
 */
#pragma once

/* The default version of the function that ours hides, or NULL. */
void *symbol_after_us(const char *name);

/* The default version of the function in an object whose file name starts so, or NULL. */
void *symbol_in(const char *object_prefix, const char *name);
