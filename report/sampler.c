/* The launcher's readings of the cgroup, counted from the job's start. */
#include "report/sampler.h"

#include <string.h>

#include "base/lines.h"
#include "base/sys.h"
#include "report/say.h"

/* v1 gives the time in nanoseconds and v2 in microseconds. */
static bool read_counter(char *line, void *context)
{
	struct throttle_counters *counters = context;
	const char *name = next_field(&line, ' ');
	uint64_t value;

	if (!line || !parse_decimal(line, &value))
		return true;
	if (strcmp(name, "nr_periods") == 0)
		counters->periods = value;
	else if (strcmp(name, "nr_throttled") == 0)
		counters->throttled_periods = value;
	else if (strcmp(name, "throttled_time") == 0)
		counters->throttled_ns = value;
	else if (strcmp(name, "throttled_usec") == 0)
		counters->throttled_ns = value * NS_PER_US;
	return true;
}

static uint64_t rise(uint64_t before, uint64_t now)
{
	return now > before ? now - before : 0;
}

void sample(struct sampler *sampler, struct record_header *header)
{
	static struct cpu_quota quota;
	struct record_cpu *cpu = &header->cpu;

	header->alive_ns = sys_clock_ns(CLOCK_REALTIME);
	/* Each time, since a pod can be resized while it runs. */
	cpu_quota_read("", &quota);
	if (!quota.millicpus)
		return;
	cpu->quota_millicpus = quota.millicpus;
	cpu->period_us = quota.period_us;
	copy_string(header->cgroup, sizeof(header->cgroup), quota.folder);

	FREED char *path = format_string("%s/cpu.stat", quota.folder);
	struct throttle_counters now = { .periods = UINT64_MAX };

	if (for_each_line(path, read_counter, &now) < 0 || now.periods == UINT64_MAX)
		return;
	if (strcmp(sampler->folder, quota.folder) == 0) {
		cpu->periods += rise(sampler->last.periods, now.periods);
		cpu->throttled_periods +=
			rise(sampler->last.throttled_periods, now.throttled_periods);
		cpu->throttled_ns += rise(sampler->last.throttled_ns, now.throttled_ns);
	}
	cpu->is_sampled = true;
	sampler->last = now;
	copy_string(sampler->folder, sizeof(sampler->folder), quota.folder);
}
