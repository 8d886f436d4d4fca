/* Recording what the job asks of /dev/shm, and what became of it. */
#include "rewrite/shm/account.h"

#include <errno.h>

#include "base/alarm.h"
#include "base/recorder.h"
#include "base/settings.h"
#include "base/shm_stale.h"
#include "rewrite/shm/shm.h"

uint64_t rescued_bytes_now(void)
{
	const struct record *record = job_record();

	return record ? record->header.shm.rescued_bytes : 0;
}

static struct event use_of(const struct segment *segment, const struct room *room,
			   const struct outcome *outcome)
{
	const struct record *record = job_record();
	uint64_t others =
		shm_held_by_others(&room->mount, &room->files, record ? &record->header : NULL);
	uint64_t used = room->mount.size - room->mount.free - others;
	uint64_t holes = room->is_fresh ? room->files.holes : 0;

	return (struct event){
		EVENT_SHM_USE,
		.sum = { !segment->before.st_size },
		.peak = { used + holes + segment->need + outcome->rescued_before, room->mount.size,
			  others },
		CAUSE_SHM,
	};
}

/* Once in a job, since two searches at a time would each see the other using the files. */
static void seek_stale_once(const struct shm_mount *mount)
{
	static _Atomic uint64_t is_sought;
	struct record *record = job_record();

	if (!atomic_exchange(record ? &record->header.shm.is_stale_sought : &is_sought, true))
		find_stale_segments(mount, job_began_ns(), alarm_evidence);
}

static void note_shortage(struct segment *segment, const struct room *room,
			  const struct outcome *outcome)
{
	/* PyTorch sizes each segment twice. */
	static _Atomic uint64_t last_inode;
	bool is_new =
		atomic_exchange(&last_inode, segment->before.st_ino) != segment->before.st_ino;
	bool cannot_work = outcome->error == ENOSPC ||
			   (segment->client->fills && segment->need > room->mount.free);
	enum shm_obstacle obstacle = outcome->obstacle ?: client_obstacle(segment->client);

	if (!alarm_was_raised(CAUSE_SHM))
		alarm_detail(CAUSE_SHM, DETAIL_FILE, segment->path);
	alarm_raise(&(struct event){ EVENT_SHM_SHORT,
				     segment->client->name,
				     { is_new },
				     { segment->size, cannot_work, obstacle ?: OBSTACLE_IN_USE },
				     CAUSE_SHM },
		    NULL);
}

void account(struct segment *segment, const struct room *room, const struct outcome *outcome)
{
	struct event use = use_of(segment, room, outcome);
	uint64_t promised = segment->need + (room->is_fresh ? room_promised(room) : 0);
	bool is_short = outcome->error == ENOSPC ||
			(!outcome->error && outcome->is_sparse && promised > room->mount.free);

	if (!outcome->is_rescued && !is_short) {
		note_event(&use);
		return;
	}
	segment_identify(segment);
	alarm_evidence(&use);
	seek_stale_once(&room->mount);
	if (!outcome->is_rescued) {
		note_shortage(segment, room, outcome);
		return;
	}
	note_event(&(struct event){ EVENT_SHM_RESCUED,
				    segment->client->name,
				    { segment->size },
				    { segment->size, settings()->options.shm_dir != NULL },
				    CAUSE_SHM });
}

void shm_look_if_full(void)
{
	int saved_errno = errno;
	struct shm_mount mount;

	if (settings() && shm_mount_read(&mount) && !mount.free)
		alarm_raise(&(struct event){ EVENT_SHM_FILLED, .cause = CAUSE_SHM }, NULL);
	errno = saved_errno;
}
