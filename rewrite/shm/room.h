/* Whether there is room for a segment: in /dev/shm, or in memory. */
#pragma once

#include "rewrite/shm/segment.h"

struct room {
	struct shm_mount mount;
	struct shm_files files; /* the job's, apart from the segment */
	bool is_fresh;		/* or else `files` is from an earlier look */
};

/* Fills in the rest of a room that has its mount. It costs little over time, however often. */
void room_survey(struct room *room, const struct segment *segment);

/* What the job's other segments may yet fill. */
uint64_t room_promised(const struct room *room);

/* Whether it fits many times over, so that no race could matter. */
bool room_is_ample(const struct room *room, const struct segment *segment);

/*
 * Whether it fits beside what the job's other segments may yet fill, leaving room for semaphores.
 * The segment must have its size already: then of two that race, at least one sees the other.
 */
bool room_has_place(struct room *room, const struct segment *segment);

/* Whether its pages should be taken now, before anybody else can take them. */
bool room_is_tight(const struct room *room, const struct segment *segment);

/* Whether the cgroup and the host can give so much, and the job still have some to work in. */
bool memory_allows(uint64_t bytes);

/* When the job began, by the clock that stamps files. */
uint64_t job_began_ns(void);
