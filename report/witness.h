/*
 * Telling a signal sent to the launcher from one sent to its whole group, which the command has
 * received already. Nothing in the signal says which, so two idle processes bear witness: one
 * inside the group and one outside. A signal that both saw was sent to each process in turn, by
 * name or by cgroup, and need not have reached the command.
 */
#pragma once

#include <signal.h>

#include "report/sidecar.h"

struct witnesses {
	struct sidecar inside;
	struct sidecar outside;
};

/* They also kill `command` if the launcher dies. All signals must be blocked. */
struct witnesses witnesses_start(pid_t command);
void witnesses_stop(struct witnesses *witnesses);

/* False in any doubt, since a signal that arrives twice is better than one that is lost. */
bool was_sent_to_group(const struct witnesses *witnesses, const siginfo_t *signal);
