/* Writing to the job's buffer, which may have bad pages: that must end the copy, not the job. */
#pragma once

#include "base/util.h"

enum destination {
	DESTINATION_WRITABLE,
	DESTINATION_DOUBTFUL,
};

/* Faults the range in, without changing its contents. */
enum destination destination_prepare(char *to, size_t length);

/* Returns how many bytes, from the start, it copied. */
size_t destination_copy(enum destination state, char *to, const char *from, size_t length);
