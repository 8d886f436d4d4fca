/* Finding and reading record files, none of which can be trusted to be whole. */
#pragma once

#include "base/record.h"

enum run_state {
	RUN_RUNNING,
	RUN_EXITED,
	RUN_KILLED,
	RUN_ABRUPT, /* the launcher died before it could note the end */
	RUN_ENDED,  /* with the library alone, nobody sees how */
};

/* One record. */
struct run {
	char *path;
	char job[sizeof(((struct record_header *)NULL)->job)];
	uint64_t id;
	uint64_t start_ns;
	uint64_t alive_ns; /* its end, or its last sign of life */
	enum run_state state;
	struct record *record; /* a private copy, after run_load */
};

struct runs {
	struct run *items;
	size_t count;
};

/* Fills in all but the path and the record. */
void run_describe(struct run *run, const struct record_header *header);

/*
 * Adds the records in a folder, or the one that `place` names, from their headers. With
 * `complain` it names on stderr each that it passes over.
 */
void runs_find(struct runs *runs, const char *place, bool complain);

/* Complains, and returns false, if the record is damaged. */
bool run_load(struct run *run);

void runs_sort_newest_first(struct runs *runs);
void runs_free(struct runs *runs);
