/* Large cold reads, by direct I/O. Each behaves as the real call that it is given, errno included.
 */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* Direct reads have no readahead, so smaller ones would lose more than they gain. */
#define LARGE_REQUEST (8 * MIB)

static inline bool files_wants_read(size_t count)
{
	return __builtin_expect(count >= LARGE_REQUEST, false);
}

typedef ssize_t read_function(int fd, void *buffer, size_t count);
typedef ssize_t pread_function(int fd, void *buffer, size_t count, off_t offset);

ssize_t files_read(read_function *real, pread_function *real_pread, int fd, void *buffer,
		   size_t count);
ssize_t files_pread(pread_function *real, int fd, void *buffer, size_t count, off_t offset);
