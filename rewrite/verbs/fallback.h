/* Why a library's search for RDMA devices left it with none. */
#pragma once

#include "rewrite/verbs/hardware.h"
#include "rewrite/verbs/parties.h"

/* What was seen of one search. */
struct search {
	enum party party;
	bool has_listed;
	int list_error;
	struct listed {
		const struct verbs_device *handle; /* to compare with, since it may be gone */
		char name[DEVICE_NAME_SIZE];
		char node[DEVICE_NAME_SIZE];
		const struct verbs_context *context; /* while it is open */
	} devices[MOST_DEVICES];
	size_t count;
	char plugin[48]; /* that NCCL has loaded, or empty */
};

bool search_kept_device(const struct search *search);

/*
 * Records tcp-fallback. NCCL is known to have found nothing. Other libraries open devices in ways
 * that we cannot see, so they are reported only if there is none that they could use.
 */
void note_fallback(const struct search *search, const void *caller);
