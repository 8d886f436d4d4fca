/* Reading a range by O_DIRECT, at any offset, length and alignment. */
#pragma once

#include "base/options.h"
#include "rewrite/files/request.h"

/*
 * Returns how many bytes, from the start, it delivered. For the rest, whatever the reason, the
 * caller makes the real call. The caller holds signals: see helper.h.
 */
size_t direct_read(const struct options *options, const struct request *request);

/* Records a read of `bytes`, under the name of the request's file. */
void note_direct_read(bool by_io_uring, const struct request *request, size_t bytes, uint64_t ns);
