/* Standing in for the command while it runs: its signals, its stops and its end. */
#pragma once

#include "report/witness.h"

/* Calls `tick` about once a second. Stops the witnesses, and returns the command's wait status. */
int supervise(pid_t command, struct witnesses *witnesses, void (*tick)(void *context),
	      void *context);
