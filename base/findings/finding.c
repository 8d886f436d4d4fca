/* The list of rules, and what they share. */
#include "base/findings/finding.h"

#include <string.h>

const struct rule *const rules[RULE_COUNT] = {
	&cpu_throttled_rule,	 &cpu_clamped_rule,	&read_direct_rule,    &read_huge_pages_rule,
	&read_streamed_rule,	 &read_prefetched_rule, &write_flushed_rule,  &read_buffered_rule,
	&io_uring_blocked_rule,	 &unseen_quota_rule,	&unseen_program_rule, &unseen_events_rule,
	&unseen_throttling_rule, &unseen_user_rule,
};

bool rule_applies(const struct rule *rule, const struct facts *facts, struct finding *finding)
{
	memset(finding, 0, sizeof(*finding));
	finding->id = rule->id;
	return rule->judge(facts, finding);
}

static void add_evidence(struct finding *finding, struct evidence evidence)
{
	if (finding->evidence_count < COUNT_OF(finding->evidence))
		finding->evidence[finding->evidence_count++] = evidence;
}

void add_whole(struct finding *finding, const char *key, uint64_t number)
{
	add_evidence(finding, (struct evidence){ key, EVIDENCE_WHOLE, .number = number });
}

void add_thousandths(struct finding *finding, const char *key, uint64_t milli)
{
	add_evidence(finding, (struct evidence){ key, EVIDENCE_THOUSANDTHS, .number = milli });
}

void add_name(struct finding *finding, const char *key, const char *name)
{
	if (name)
		add_evidence(finding,
			     (struct evidence){ key, EVIDENCE_NAME, .names = { { name }, 1 } });
}

void add_names(struct finding *finding, const char *key, const struct names *names)
{
	if (names->count)
		add_evidence(finding, (struct evidence){ key, EVIDENCE_NAMES, .names = *names });
}

void add_numbers(struct finding *finding, const char *key, const struct numbers *numbers)
{
	if (numbers->count)
		add_evidence(finding,
			     (struct evidence){ key, EVIDENCE_NUMBERS, .numbers = *numbers });
}

void set_fix(struct finding *finding, enum platform platform, const char *fix)
{
	copy_string(finding->fixes[platform], sizeof(finding->fixes[platform]), fix);
}

/* What the user can do today comes before what needs the cluster's owner. */
const char *best_fix(const struct finding *finding, uint32_t platform)
{
	if (*finding->fixes[FIX_CODE])
		return finding->fixes[FIX_CODE];
	return platform < PLATFORMS && *finding->fixes[platform] ? finding->fixes[platform] : NULL;
}

const char *severity_name(enum severity severity)
{
	static const char *const names[] = { "fatal", "slow", "fixed", "note" };

	return names[severity];
}

void finding_line(const struct finding *finding, uint32_t platform, struct text *line)
{
	const char *fix = best_fix(finding, platform);

	text_addf(line, "dunnage: %s (%s): ", finding->id, severity_name(finding->severity));
	text_add_printable(line, finding->summary);
	text_add(line, fix ? ". Fix: " : ". More: dunnage explain ");
	text_add_printable(line, fix ? fix : finding->id);
	text_add(line, "\n");
}
