/* The memory of one direct read. It exists only during the read, and only a few exist at once. */
#pragma once

#include "base/util.h"

struct bounce {
	char *slots;  /* for a pipeline */
	char *stacks; /* for its helpers */
	char *mapping;
	unsigned turn;
};

/* Waits its turn. False if there is no memory, or the turn is long in coming. */
bool bounce_take(struct bounce *bounce);

/* Exchanges the memory for fresh. Release it even if this fails. */
bool bounce_renew(struct bounce *bounce);

/* It can only have landed in a hole of that buffer, where the real call fails. */
bool bounce_overlaps(const struct bounce *bounce, const char *buffer, size_t length);

void bounce_release(struct bounce *bounce);
