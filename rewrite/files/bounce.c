/* The memory of one direct read. */
#include "rewrite/files/bounce.h"

#include "base/sys.h"
#include "rewrite/files/pipeline.h"

/* Three pipelines keep a device busy, and stay within 16 MiB. */
#define TURNS 3U
#define LONGEST_WAIT_NS (10 * NS_PER_S)

#define HUGE_PAGE (2 * MIB)
#define MAPPING_SIZE (HUGE_PAGE + SLOTS * CHUNK + PREAD_LANES * HELPER_STACK)

/*
 * The id of the process that has each turn. This is no lock: a forked child sees that a turn is
 * not its own and takes it, and a thread that waits too long makes the real call instead.
 */
static _Atomic uint32_t holders[TURNS];
static _Atomic uint32_t releases;

static bool take_turn(unsigned *turn)
{
	static const struct timespec pause = { .tv_sec = 1 };
	uint32_t process = (uint32_t)SYS(getpid);
	uint64_t deadline = sys_clock_ns(CLOCK_MONOTONIC) + LONGEST_WAIT_NS;

	do {
		uint32_t seen = releases;

		for (*turn = 0; *turn < TURNS; ++*turn)
			if (atomic_exchange(&holders[*turn], process) != process)
				return true;
		sys_wait(&releases, seen, &pause);
	} while (sys_clock_ns(CLOCK_MONOTONIC) < deadline);
	return false;
}

static void unmap(struct bounce *bounce)
{
	if (bounce->mapping)
		sys_unmap(bounce->mapping, MAPPING_SIZE);
}

bool bounce_renew(struct bounce *bounce)
{
	unmap(bounce);
	bounce->mapping = sys_alloc(MAPPING_SIZE);
	if (!bounce->mapping)
		return false;
	bounce->slots = (char *)round_up((uintptr_t)bounce->mapping, HUGE_PAGE);
	bounce->stacks = bounce->slots + SLOTS * CHUNK;
	SYS(madvise, bounce->slots, SLOTS * CHUNK, MADV_HUGEPAGE);
	/* On older kernels a fork would otherwise give the device's writes to the child. */
	return SYS(madvise, bounce->mapping, MAPPING_SIZE, MADV_DONTFORK) == 0;
}

bool bounce_overlaps(const struct bounce *bounce, const char *buffer, size_t length)
{
	return (uintptr_t)buffer < (uintptr_t)bounce->mapping + MAPPING_SIZE &&
	       (uintptr_t)bounce->mapping < (uintptr_t)buffer + length;
}

bool bounce_take(struct bounce *bounce)
{
	bounce->mapping = NULL;
	if (!take_turn(&bounce->turn))
		return false;
	if (bounce_renew(bounce))
		return true;
	bounce_release(bounce);
	return false;
}

void bounce_release(struct bounce *bounce)
{
	unmap(bounce);
	holders[bounce->turn] = 0;
	releases++;
	sys_wake(&releases);
}
