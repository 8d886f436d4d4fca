/* The launcher's readings of the command: its cgroup, counted from the job's start, and its user.
 */
#include "report/sampler.h"

#include <string.h>
#include <unistd.h>

#include "base/identity.h"
#include "base/lines.h"
#include "base/recorder.h"
#include "base/sys.h"
#include "report/say.h"
#include "report/shm_sampler.h"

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

/* Each time, since a pod can be resized while it runs, and a command can change its cgroup. */
static void find_quota(struct sampler *sampler, struct record_header *header)
{
	static struct cpu_quota quota;

	cpu_quota_read(sampler->command, "", &quota);
	sampler->has_last &= strcmp(sampler->folder, quota.folder) == 0;
	copy_string(sampler->folder, sizeof(sampler->folder), quota.millicpus ? quota.folder : "");
	if (!quota.millicpus)
		return;
	header->cpu.quota_millicpus = quota.millicpus;
	header->cpu.period_us = quota.period_us;
	copy_string(header->cgroup, sizeof(header->cgroup), quota.folder);
	if (!header->least_quota_millicpus || quota.millicpus < header->least_quota_millicpus)
		header->least_quota_millicpus = quota.millicpus;
	header->greatest_quota_millicpus =
		greatest(header->greatest_quota_millicpus, quota.millicpus);
}

static void count_throttling(struct sampler *sampler, struct record_cpu *cpu)
{
	FREED char *path = format_string("%s/cpu.stat", sampler->folder);
	struct throttle_counters now = { .periods = UINT64_MAX };

	if (for_each_line(path, read_counter, &now) < 0 || now.periods == UINT64_MAX)
		return;
	if (sampler->has_last) {
		cpu->periods += rise(sampler->last.periods, now.periods);
		cpu->throttled_periods +=
			rise(sampler->last.throttled_periods, now.throttled_periods);
		cpu->throttled_ns += rise(sampler->last.throttled_ns, now.throttled_ns);
	}
	cpu->is_sampled = true;
	sampler->last = now;
	sampler->has_last = true;
}

/* The line is "Uid:" and four ids, of which the last is the one that opens files. */
static bool read_file_user(char *line, void *user)
{
	if (!after_prefix(line, "Uid:\t"))
		return true;
	parse_decimal(strrchr(line, '\t') + 1, user);
	return false;
}

/* Only its owner and root can open the record. */
static void note_if_other_user(uint32_t command)
{
	FREED char *path = format_string("/proc/%u/status", command);
	uint64_t user = 0;

	for_each_line(path, read_file_user, &user);
	if (user && user != geteuid())
		note_event(&(struct event){ EVENT_OTHER_USER, .peak = { user } });
}

/* Cgroup v1 shows a process that has ended in its root. */
static bool can_be_located(uint32_t command)
{
	struct process_status status;

	return !command || (process_status(command, &status) && status.state != 'Z');
}

void sampler_follow(struct sampler *sampler, pid_t command)
{
	char link[16] = "";
	uint64_t self;

	/* In the /proc of another PID namespace, the command's id names a stranger. */
	if (readlink("/proc/self", link, sizeof(link) - 1) > 0 && parse_decimal(link, &self) &&
	    self == (uint64_t)getpid())
		sampler->command = (uint32_t)command;
}

void sample(struct sampler *sampler, struct record_header *header)
{
	header->alive_ns = sys_clock_ns(CLOCK_REALTIME);
	if (sampler->command)
		note_if_other_user(sampler->command);
	if (can_be_located(sampler->command))
		find_quota(sampler, header);
	if (*sampler->folder)
		count_throttling(sampler, &header->cpu);
	shm_sample(header);
	keep_worst_spell(&sampler->window, rise(header->start_ns, header->alive_ns), &header->cpu,
			 &header->worst_spell);
}
