/* Which reads go around the page cache. */
#pragma once

#include "base/record.h"
#include "base/settings.h"
#include "rewrite/files/request.h"

struct plan {
	enum read_verdict verdict;
	struct record_pass *trial; /* if it goes direct only for as long as the device is fast */
};

static inline bool is_direct(enum read_verdict verdict)
{
	return verdict >= DIRECT_AS_ONE_SHOT;
}

static inline bool reads_are_tuned(const struct options *options)
{
	return options->reads.mode != READS_OFF || options->huge_pages.mode != FEATURE_OFF;
}

/* For a large request, which ends within its file. */
struct plan choose(const struct settings *told, const struct request *request);

/* Adds to a trial. False, now and for the rest of the job, once the device has proved slow. */
bool device_keeps_up(struct record_pass *trial, size_t bytes, uint64_t waited_ns);

/* For a stream of small reads that has just passed a range: DIRECT_* if the pages behind it are to
 * be dropped. */
enum read_verdict choose_for_stream(const struct settings *told, const struct stat *file,
				    off_t offset, size_t length);
