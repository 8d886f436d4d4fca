/* Reading a range by O_DIRECT, at any offset, length and alignment. */
#pragma once

#include "base/record.h"
#include "rewrite/files/destination.h"

struct outcome {
	size_t done; /* from the start. The rest, whatever the reason, is left to the kernel. */
	bool is_too_slow;
};

/* The caller holds signals: see helper.h. `trial` is the plan's. */
struct outcome direct_read(const struct options *options, const struct request *request,
			   struct destination *destination, struct record_pass *trial);
