/* Whether a range is in the page cache. */
#pragma once

#include <sys/stat.h>

#include "base/util.h"

/*
 * True if at most a quarter of a sample of its pages is cached. False if that cannot be told. The
 * range lies within the file, and is at least 1 MiB long.
 */
bool range_is_cold(int fd, const struct stat *file, off_t offset, size_t length);

/* True only if every page of a sample is known to be cached. Starts no I/O. */
bool range_is_all_cached(int fd, const struct stat *file, off_t offset, size_t length);
