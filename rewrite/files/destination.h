/*
 * The memory that a large read fills. Faulting it in 4 KiB at a time takes longer than the read.
 * And it may have bad pages, which must end the read, not the job.
 */
#pragma once

#include "base/options.h"
#include "rewrite/files/request.h"

struct destination {
	const struct options *options;
	size_t length;
	struct cursor to_prepare;
	size_t prepared;
	bool is_doubtful; /* a store beyond `prepared` might fault */
	struct cursor to_fill;
	size_t filled;
	size_t in_huge_pages;
};

struct destination destination_of(const struct options *options, const struct request *request);

/* Before the kernel fills the rest: faults in what is untouched, unless --huge-pages is off. */
void destination_speed_up(struct destination *destination);

/* Before we fill it: faults in at least its first `length` bytes. False if they are doubtful. */
bool destination_prepare(struct destination *destination, size_t length);

/* Fills the next bytes, or passes over them if `from` is NULL. Returns how many it could. */
size_t destination_fill(struct destination *destination, const char *from, size_t length);

void destination_note(const struct destination *destination);
