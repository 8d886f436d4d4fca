/* The CPU quota of this process's cgroup. */
#pragma once

#include <limits.h>

#include "base/cgroup.h"

/* Too large for a hook's stack. */
struct cpu_quota {
	uint64_t millicpus; /* the least over the visible ancestors; 0 if none, or on a problem */
	uint64_t period_us;
	enum cgroup_problem problem;
	char folder[PATH_MAX]; /* of the cgroup that sets it */
	char file[PATH_MAX];   /* that had the problem */
};

/* `root` is as for cgroup_walk. */
void cpu_quota_read(const char *root, struct cpu_quota *quota);
