/* Which reads go direct. */
#pragma once

#include "base/settings.h"
#include "rewrite/files/request.h"

#define LARGE_FILE (256 * MIB)

/* Given the descriptor: whether its file qualifies. Fills in `flags` and `file`. */
bool file_suits_direct(const struct settings *told, struct request *request);

/* Given also the buffer and offset: whether reading `count` bytes does. Fills in `length`. */
bool range_suits_direct(struct request *request, size_t count);
