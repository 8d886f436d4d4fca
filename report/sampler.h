/* The launcher's readings of the command: its cgroup, counted from the job's start, and its user.
 */
#pragma once

#include <sys/types.h>

#include "base/cpu_quota.h"
#include "base/throttling.h"

struct throttle_counters {
	uint64_t periods;
	uint64_t throttled_periods;
	uint64_t throttled_ns;
};

/* Start from all zero. */
struct sampler {
	uint32_t command;      /* 0 while we stand in for it */
	char folder[PATH_MAX]; /* of the cgroup that sets its quota, or empty */
	bool has_last;	       /* from that folder */
	struct throttle_counters last;
	struct throttle_window window;
};

/* From now on the readings are of this process, which must not be reaped before the last. */
void sampler_follow(struct sampler *sampler, pid_t command);

/* Adds what has happened since the last call to the header. */
void sample(struct sampler *sampler, struct record_header *header);
