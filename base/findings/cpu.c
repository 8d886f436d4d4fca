/* The rules for cpu-clamped and cpu-throttled. */
#include "base/findings/finding.h"
#include "base/options.h"

/* A job that fills its quota and no more is throttled now and then, for a moment each time. */
#define FEWEST_PERIODS 10
#define SLOW_PERCENT_OF_PERIODS 25
#define SLOW_PERCENT_OF_TIME 10

static void add_cpus(struct text *text, uint64_t millicpus)
{
	text_add_thousandths(text, millicpus);
	text_add(text, millicpus == 1000 ? " CPU" : " CPUs");
}

static uint64_t percent_throttled(const struct record_cpu *cpu)
{
	return cpu->periods ? least(cpu->throttled_periods * 100 / cpu->periods, 100) : 0;
}

/* Whole CPUs of its own let a job do without a quota. */
static void set_platform_fixes(struct finding *finding, uint64_t cpus)
{
	struct text docker = TEXT_ON(finding->fixes[PLATFORM_DOCKER]);
	struct text kubernetes = TEXT_ON(finding->fixes[PLATFORM_KUBERNETES]);
	struct text slurm = TEXT_ON(finding->fixes[PLATFORM_SLURM]);

	text_add(&docker, "replace --cpus with --cpuset-cpus=0");
	if (cpus > 1)
		text_addf(&docker, "-%lu", cpus - 1);
	text_addf(&kubernetes,
		  "remove resources.limits.cpu, or set it and requests.cpu to %lu on a node "
		  "with the static CPU manager",
		  cpus);
	text_addf(&slurm, "ask for --cpus-per-task=%lu, and give the container no quota", cpus);
}

static void describe_clamp(const struct cpu_facts *cpu, struct text *summary)
{
	if (cpu->shown) {
		text_addf(summary, "%s %lu CPU%s%s, not %lu",
			  cpu->was_changed ? "showed" : "would have shown", cpu->shown,
			  plural(cpu->shown),
			  cpu->mode == CPUS_PER_RANK && cpu->ranks_on_node > 1 ? " per rank" : "",
			  cpu->real);
	}
	for (size_t i = 0; i < cpu->lowered.count; i++) {
		if (i)
			text_add(summary, ", ");
		else if (cpu->shown)
			text_add(summary, ", and lowered ");
		else
			text_add(summary, cpu->was_changed ? "lowered " : "would have lowered ");
		text_add(summary, cpu->lowered.items[i]);
	}
	if (cpu->lowered.count)
		text_addf(summary, " to %lu", cpu->lowered_to);
	if (cpu->throttling.periods >= FEWEST_PERIODS)
		text_addf(summary, "; throttled in %lu%% of periods",
			  percent_throttled(&cpu->throttling));
}

static bool judge_clamped(const struct facts *facts, struct finding *finding)
{
	const struct cpu_facts *cpu = &facts->cpu;
	struct text summary = TEXT_ON(finding->summary);

	if (!cpu->shown && !cpu->lowered.count)
		return false;
	finding->severity = cpu->was_changed ? SEVERITY_FIXED : SEVERITY_NOTE;
	finding->qualifies_verdict = true;
	finding->cause = cpu->mode == CPUS_FIXED      ? "option"
			 : cpu->mode == CPUS_PER_RANK ? "per-rank"
						      : "quota";
	describe_clamp(cpu, &summary);
	add_whole(finding, "shown_cpus", cpu->shown ? cpu->shown : cpu->lowered_to);
	if (cpu->real)
		add_whole(finding, "real_cpus", cpu->real);
	if (cpu->quota_millicpus) {
		add_thousandths(finding, "quota_cpus", cpu->quota_millicpus);
		set_platform_fixes(finding, greatest(cpu->quota_millicpus / 1000, 1));
	}
	add_names(finding, "asked_by", &cpu->askers);
	add_names(finding, "variables", &cpu->lowered);
	return true;
}

static bool is_throttled(const struct record_cpu *cpu)
{
	uint64_t busy_ns = cpu->periods * cpu->period_us * NS_PER_US;

	return cpu->periods >= FEWEST_PERIODS &&
	       percent_throttled(cpu) >= SLOW_PERCENT_OF_PERIODS &&
	       cpu->throttled_ns >= busy_ns / 100 * SLOW_PERCENT_OF_TIME;
}

static void blame(const struct cpu_facts *cpu, struct finding *finding, struct text *summary)
{
	uint64_t quota = cpu->throttling.quota_millicpus;
	uint64_t share = greatest(quota / 1000 / greatest(cpu->ranks_on_node, 1), 1);
	struct text fix = TEXT_ON(finding->fixes[FIX_CODE]);

	if (cpu->high_variable) {
		finding->cause = "thread-variable";
		text_addf(summary, ", with %s=%lu", cpu->high_variable, cpu->high_value);
		add_name(finding, "variable", cpu->high_variable);
		add_whole(finding, "threads", cpu->high_value);
		text_addf(&fix, "set %s=%lu, or run dunnage --cpus %lu", cpu->high_variable, share,
			  share);
		if (cpu->ranks_on_node > 1)
			text_add(&fix, ", or unset it and run dunnage --cpus per-rank");
	} else if (cpu->ranks_on_node > 1 && cpu->mode != CPUS_PER_RANK) {
		finding->cause = "shared-by-ranks";
		text_addf(summary, ", which %lu ranks share", cpu->ranks_on_node);
		text_add(&fix, "run dunnage --cpus per-rank, to divide the quota among the ranks");
	} else if (cpu->mode == CPUS_OFF || (cpu->shown && !cpu->was_changed) ||
		   (cpu->mode == CPUS_FIXED && cpu->shown > share)) {
		finding->cause = "not-clamped";
		text_add(summary, ", with more CPUs in view");
		text_add(&fix, "run dunnage with --cpus auto, and without --observe");
	} else {
		finding->cause = "quota-too-small";
	}
}

static bool judge_throttled(const struct facts *facts, struct finding *finding)
{
	const struct record_cpu *cpu = &facts->cpu.throttling;
	struct text summary = TEXT_ON(finding->summary);

	if (!is_throttled(cpu))
		return false;
	finding->severity = SEVERITY_SLOW;
	text_addf(&summary, "throttled in %lu%% of periods, for ", percent_throttled(cpu));
	text_add_duration(&summary, cpu->throttled_ns);
	text_add(&summary, " in all, by a quota of ");
	add_cpus(&summary, cpu->quota_millicpus);
	add_thousandths(finding, "quota_cpus", cpu->quota_millicpus);
	add_whole(finding, "periods", cpu->periods);
	add_whole(finding, "throttled_periods", cpu->throttled_periods);
	add_thousandths(finding, "seconds", cpu->throttled_ns / NS_PER_MS);
	if (facts->cpu.ranks_on_node > 1)
		add_whole(finding, "ranks_on_node", facts->cpu.ranks_on_node);
	blame(&facts->cpu, finding, &summary);

	/* The kernel sums throttled time over CPUs, so per period it is the CPUs that were denied.
	 */
	uint64_t denied = cpu->throttled_ns / cpu->periods / greatest(cpu->period_us, 1);

	set_platform_fixes(finding, greatest((cpu->quota_millicpus + denied + 500) / 1000,
					     cpu->quota_millicpus / 1000 + 1));
	return true;
}

const struct rule cpu_clamped_rule = {
	"cpu-clamped",
	"cpu",
	KIND(EVENT_CPUS_SHOWN) | KIND(EVENT_VARIABLE_LOWERED),
	judge_clamped,
};

const struct rule cpu_throttled_rule = { "cpu-throttled", "cpu", KIND(EVENT_RANK),
					 judge_throttled };
