/* The launcher's readings of the cgroup, counted from the job's start. */
#pragma once

#include "base/cpu_quota.h"
#include "base/record.h"

struct throttle_counters {
	uint64_t periods;
	uint64_t throttled_periods;
	uint64_t throttled_ns;
};

/* Start from all zero. */
struct sampler {
	char folder[PATH_MAX]; /* that `last` was read in */
	struct throttle_counters last;
};

/* Adds what has happened since the last call to the header. */
void sample(struct sampler *sampler, struct record_header *header);
