/* How much memory this process's cgroup, and the host, could still give to the page cache. */
#include "base/memory_headroom.h"

#include <limits.h>
#include <stdatomic.h>

#include "base/cgroup.h"
#include "base/lines.h"
#include "base/scratch.h"
#include "base/sys.h"

/* What v1 shows for no limit is a little under 2^63. */
#define NO_LIMIT ((uint64_t)1 << 62)

static const struct layout {
	const char *limits[2];
	const char *usage;
	const char *cache[2]; /* in memory.stat. Shared memory is in neither. */
} layouts[] = {
	[1] = { { "/memory.limit_in_bytes" },
		"/memory.usage_in_bytes",
		{ "total_active_file ", "total_inactive_file " } },
	[2] = { { "/memory.max", "/memory.high" },
		"/memory.current",
		{ "active_file ", "inactive_file " } },
};

struct sum {
	const char *const *keys;
	size_t missing;
	size_t key_count;
	uint64_t total;
};

static bool add_line(char *line, void *context)
{
	struct sum *sum = context;

	for (size_t i = 0; i < sum->key_count; i++) {
		const char *rest = after_prefix(line, sum->keys[i]);
		uint64_t value;

		while (rest && *rest == ' ')
			rest++;
		if (rest && scan_decimal(&rest, &value) && value < NO_LIMIT) {
			sum->total += value;
			sum->missing--;
		}
	}
	return sum->missing != 0;
}

/* The sum of the numbers that follow the keys. False if one is missing. */
static bool read_sum(struct text *folder, const char *name, const char *const *keys, size_t count,
		     uint64_t *total)
{
	struct sum sum = { keys, count, count, 0 };
	size_t length = folder->length;

	text_add(folder, name);
	for_each_line(folder->data, add_line, &sum);
	text_truncate(folder, length);
	*total = sum.total;
	return !sum.missing;
}

static bool read_number(struct text *folder, const char *name, uint64_t *number)
{
	return name && read_sum(folder, name, (const char *const[]){ "" }, 1, number);
}

static enum cgroup_problem keep_least(struct text *folder, unsigned version, void *context)
{
	const struct layout *layout = &layouts[version];
	uint64_t *headroom = context;
	uint64_t limit = NO_LIMIT;
	uint64_t number = 0;
	uint64_t usage = 0;
	uint64_t cache = 0;

	for (size_t i = 0; i < COUNT_OF(layout->limits); i++)
		if (read_number(folder, layout->limits[i], &number))
			limit = least(limit, number);
	if (limit == NO_LIMIT)
		return CGROUP_FINE;
	if (read_number(folder, layout->usage, &usage) &&
	    read_sum(folder, "/memory.stat", layout->cache, COUNT_OF(layout->cache), &cache))
		limit -= least(limit, usage - least(usage, cache));
	*headroom = least(*headroom, limit);
	return CGROUP_FINE;
}

uint64_t memory_headroom_read(const char *root)
{
	char *buffer = scratch_take(PATH_MAX);
	uint64_t headroom = UINT64_MAX;
	uint64_t kib = 0;

	if (!buffer)
		return headroom;

	struct text path = text_on(buffer, PATH_MAX);

	text_add(&path, root);
	if (read_sum(&path, "/proc/meminfo", (const char *const[]){ "MemAvailable:" }, 1, &kib))
		headroom = kib * KIB;
	cgroup_walk(root, "memory", &path, keep_least, &headroom);
	scratch_give_back(buffer, PATH_MAX);
	return headroom;
}

uint64_t memory_headroom(void)
{
	static _Atomic uint64_t headroom;
	static _Atomic uint64_t expires_ns;
	uint64_t now = sys_clock_ns(CLOCK_MONOTONIC);

	if (now >= expires_ns) {
		headroom = memory_headroom_read("");
		expires_ns = now + NS_PER_S;
	}
	return headroom;
}
