/* Standing in for the command while it runs: its signals, its stops and its end. */
#pragma once

#include "report/keeper.h"
#include "report/witness.h"

#define TICK_NS NS_PER_S

/* Calls `tick` about once a second. Ends with the witnesses stopped and the command unreaped. */
void supervise(pid_t command, struct witnesses *witnesses, struct keeper *keeper,
	       void (*tick)(void *context), void *context);
